// Package ui turns the description of a page into HTML or CSV. It knows how things look, not where figures come from.
//
// All state, down to the order of a table, is in the page's address. The HTML has no inline script or style,
// so it works under a strict Content-Security-Policy, and it links only relatively, so it works under a sub-path.
package ui

import (
	"maps"
	"net/url"
	"time"
)

// A Page is one view, from top to bottom.
type Page struct {
	Title    string
	Trail    []Link // The way back up.
	Badges   []Badge
	From, To time.Time // The range that the figures really cover. Zero on pages that have none.
	// BaseFrom and BaseTo are the range that the figures are compared with.
	BaseFrom, BaseTo time.Time

	Pickers []Picker
	Periods []Period
	Actions []Link
	Notes   []Note
	Subject Link // What the tiles and the first cards are about, where that is not the title.
	Tiles   []Tile
	Cards   []Card

	Sections []Section
	Refresh  time.Duration // Zero on a page that cannot change.
}

// A Tone is a colour. Each is a class in app.css.
type Tone string

// The tones with a meaning.
const (
	Bad   Tone = "bad"
	Warn  Tone = "warn"
	Good  Tone = "good"
	Quiet Tone = "quiet"
)

// Palette holds the tones that only tell things apart.
var Palette = [...]Tone{"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"}

// A Link is a text with an address.
type Link struct {
	Text, Href string
	Current    bool
}

// A Section is an entry in the navigation.
type Section struct {
	Link
	Icon  string // The path of a 16 × 16 outline.
	Count int    // Things there that need attention.
}

// A Badge is a word about a name or a page.
type Badge struct {
	Text, Hint string
	Tone       Tone
}

// A Picker sets one parameter of the address.
type Picker struct {
	Label, Name, Value string
	Any                string // What the empty value is called, if it can be picked.
	Options            []string
	Resets             string // Parameters, parted by spaces, that a new choice makes meaningless.
}

// A Period is a menu that sets a range, in the parameters Prefix+"from" and Prefix+"to".
type Period struct {
	Label, Prefix string
	From, To      time.Time
	Presets       []Link
}

// A Note is a statement above the figures.
type Note struct {
	Tone       Tone
	Lead, Text string
	Code       string // To paste; it follows Text.
	Link       Link
}

// A Tile is one headline figure.
type Tile struct {
	Label, Value, Detail string
	Tone                 Tone
	Spark                string // From Sparkline.
}

// Width is the part of a row that a card takes on a wide screen. The zero value is all of it.
type Width string

// The widths.
const (
	Half  Width = "half"
	Third Width = "third"
)

// A Card is a titled box with one body. With none, or with a table of no rows, it shows Empty.
type Card struct {
	ID, Title, Hint, Empty string
	Width                  Width
	Tabs                   []Link // Other forms of this card.
	More                   Link

	Chart     *Chart
	Zoom      string // The page that a zoom into Chart leads to, if not this one.
	Table     Tabular
	Flame     *Flame
	Waterfall *Waterfall // Shown below Feed.
	Split     []Slice
	Feed      []Item
	Steps     []Step
}

// An Item is an entry in a list of events.
type Item struct {
	Badge   Badge
	Title   Link
	Details []string
	Times   []Moment
	Form    *Form
}

// A Moment is a labelled time, shown on the reader's clock.
type Moment struct {
	Label string
	At    time.Time
}

// A Form posts Fields, and the value of the button that was pressed as "choice".
type Form struct {
	Action  string
	Fields  map[string]string
	Buttons []Button
}

// A Button submits a Form.
type Button struct{ Text, Value string }

// A Step is an instruction with lines to paste.
type Step struct{ Title, Text, Code string }

// An Address is the page being shown, and its parameters.
type Address struct {
	Page  string
	Query url.Values
}

// With returns a relative link to the same page with parameters changed, given as name and value pairs.
// An empty value removes its parameter.
func (a Address) With(pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, a.Query)
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return "./" + a.Page
	}
	return "./" + a.Page + "?" + query.Encode()
}

// Tabs returns links that set one parameter, from text and value pairs.
func (a Address) Tabs(name string, pairs ...string) []Link {
	var tabs []Link
	for i := 0; i+1 < len(pairs); i += 2 {
		tabs = append(tabs, Link{Text: pairs[i], Href: a.With(name, pairs[i+1]), Current: a.Query.Get(name) == pairs[i+1]})
	}
	return tabs
}
