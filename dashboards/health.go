package dashboards

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/outbox"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// quietAfter is how long a sender that did not say goodbye may go unheard before it is pointed out.
const quietAfter = 2 * time.Minute

// health is about the collector as a whole, so it spans services and environments.
type health struct {
	Covered  query.Range     `json:"covered"`
	Problems []string        `json:"problems"`
	Store    *store.Health   `json:"store,omitempty"`
	Alerting alerting.Health `json:"alerting"`
	Losses   []lossRow       `json:"losses"`
	Lost     *ui.Chart       `json:"losses_over_time"`
	Senders  []senderRow     `json:"senders"`
	Uptime   []query.Range   `json:"uptime"`
}

type lossRow struct {
	origin
	Reason string `json:"reason"`
	Count  uint64 `json:"count"`
}

type senderRow struct {
	origin
	Version   string    `json:"version"`
	Host      string    `json:"host"`
	State     string    `json:"state"`
	LastHeard time.Time `json:"last_heard"`
	Skew      float64   `json:"clock_ahead_seconds"`
}

func loadHealth(r *request) (answer, error) {
	h := &health{Alerting: r.alerting.Health(), Problems: []string{}, Losses: []lossRow{}, Senders: []senderRow{}}
	if r.Store != nil {
		h.Store = new(r.Store())
		h.Problems = append(h.Problems, h.Store.Problems...)
	}
	if r.Beacon != nil {
		if err := r.Beacon(); err != nil {
			h.Problems = append(h.Problems, "The beacon: "+err.Error())
		}
	}
	h.Problems = append(h.Problems, h.Alerting.Problems...)
	if undelivered := len(h.Alerting.Delivery.Problems); undelivered > 0 {
		h.Problems = append(h.Problems, findings.Plural(undelivered, "message")+" could not be delivered; see below.")
	}
	return h, inTurn(h.loadLosses, h.loadSenders)(r)
}

func (h *health) loadLosses(r *request) error {
	sel := query.Select{Scope: query.Scope{Environment: query.AllEnvironments, From: r.scope.From, To: r.scope.To}, Kind: timing.Loss}
	totals, err := r.query.Totals(r.ctx, sel)
	if err != nil {
		return err
	}
	h.Covered = totals.Covered
	for _, row := range totals.Rows {
		h.Losses = append(h.Losses, lossRow{originOf(row.ID), row.Name, row.Count})
	}
	slices.SortStableFunc(h.Losses, func(a, b lossRow) int { return cmp.Compare(b.Count, a.Count) })
	axis, err := r.exactAxis(sel)
	if err != nil {
		return err
	}
	steps, err := r.history(sel, axis)
	if steps != nil {
		h.Lost = axis.chart(ui.Columns, chart.Count)
		h.Lost.Add("dropped, capped or refused", ui.Palette[1], steps.counts(count))
	}
	return err
}

func (h *health) loadSenders(r *request) error {
	senders, err := r.query.Senders(r.ctx)
	if err != nil {
		return err
	}
	for _, s := range senders {
		row := senderRow{origin{s.Service, s.Environment}, s.Version, s.Host, "reporting", s.Last, s.Skew.Seconds()}
		if s.Goodbye {
			row.State = "closed"
		} else if r.now.Sub(s.Last) > quietAfter {
			row.State = "quiet"
		}
		h.Senders = append(h.Senders, row)
	}
	// Among a thousand senders, the few that fell quiet must be on the first page.
	rank := func(row senderRow) int { return slices.Index([]string{"quiet", "reporting", "closed"}, row.State) }
	slices.SortFunc(h.Senders, func(a, b senderRow) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Host, b.Host), b.LastHeard.Compare(a.LastHeard))
	})
	h.Uptime, err = r.query.Uptime(r.ctx, query.Range{From: r.scope.From, To: r.scope.To})
	return err
}

func (h *health) layout(r *request) *ui.Page {
	p := &ui.Page{Title: "Collector health", From: h.Covered.From, To: h.Covered.To}
	for _, problem := range h.Problems {
		p.Notes = append(p.Notes, ui.Note{Tone: ui.Bad, Lead: "Problem:", Text: problem})
	}
	if len(h.Problems) == 0 {
		p.Badges = []ui.Badge{{Text: "no problems", Tone: ui.Good}}
	}
	const nothingLost = "Nothing was dropped, capped or refused in this range."
	p.Cards = []ui.Card{
		{ID: "losses", Title: "Dropped, capped or refused", Hint: "by any tracker, beacon or part of the collector", Table: h.lossTable(), Empty: nothingLost},
	}
	if h.Lost != nil {
		p.Cards = append(p.Cards, ui.Card{ID: "lost", Title: "Over time", Hint: perStep(h.Lost), Chart: h.Lost})
	}
	p.Cards = append(p.Cards, h.deliveryCard(),
		ui.Card{ID: "senders", Title: "Senders", Hint: "heard in the last 24 hours, those that fell quiet first", Table: h.senderTable(), Empty: "No tracker has pushed."},
		ui.Card{ID: "tiers", Title: "What is kept", Width: ui.Half, Table: &ui.Table[query.Tier]{Rows: r.query.Tiers(), Columns: []ui.Column[query.Tier]{
			{Key: "step", Title: "Resolution", Text: func(t query.Tier) string { return chart.Seconds.Format(t.Step.Seconds()) }},
			{Key: "keep", Title: "Kept for", Unit: chart.Seconds, Value: func(t query.Tier) float64 { return t.Keep.Seconds() }},
			{Key: "oldest", Title: "Reaches back to", Time: func(t query.Tier) time.Time { return t.Oldest }},
		}}},
		ui.Card{ID: "uptime", Title: "When the collector ran", Width: ui.Half, Empty: "Not in this range.", Table: &ui.Table[query.Range]{Rows: h.Uptime, Sort: "-from", Limit: 5, Columns: []ui.Column[query.Range]{
			{Key: "from", Title: "From", Time: func(span query.Range) time.Time { return span.From }},
			{Key: "to", Title: "To", Time: func(span query.Range) time.Time { return span.To }},
			{Key: "length", Title: "For", Unit: chart.Seconds, Value: func(span query.Range) float64 { return span.Duration().Seconds() }},
		}}})
	if h.Store != nil {
		p.Tiles = storeTiles(h.Store, r.now)
	}
	return p
}

func storeTiles(s *store.Health, now time.Time) []ui.Tile {
	count := func(n uint64) string { return chart.Count.Format(float64(n)) }
	fault := func(label string, n uint64, detail string) ui.Tile {
		return ui.Tile{Label: label, Value: count(n), Detail: detail, Tone: errorTone(n, n)}
	}
	return []ui.Tile{
		{Label: "Pushes stored", Value: count(s.Pushes), Detail: "in " + chart.Seconds.Format(now.Sub(s.Started).Seconds()) + ", and " + count(s.Repeats) + " repeats"},
		fault("Not stored", s.Refused, "pushes to be sent again"),
		fault("Damaged", s.Discarded, "pushes or blocks given up"),
		{Label: "Clocks corrected", Value: count(s.ClocksCorrected), Detail: "pushes filed by their age"},
		{Label: "Active series", Value: chart.Count.Format(float64(s.Series)), Detail: "of " + chart.Count.Format(float64(s.Services)) + " services"},
		{
			Label: "On disk", Value: chart.Bytes.Format(float64(s.DiskBytes)), Tone: errorTone(s.SlotsCut, s.SlotsCut),
			Detail: "of " + chart.Bytes.Format(float64(s.MaxDiskBytes)) + ", cut " + count(s.SlotsCut) + " times",
		},
	}
}

func (h *health) deliveryCard() ui.Card {
	delivery := h.Alerting.Delivery
	card := ui.Card{
		ID: "delivery", Title: "Mail and alerts", Empty: "No delivery has failed.",
		Hint: fmt.Sprintf("in the last week: %d delivered, %d waiting, %d failed", delivery.Delivered, delivery.Waiting, delivery.Failed),
	}
	if !h.Alerting.MailConfigured {
		card.Empty += " No SMTP server is set, so no mail is sent."
	}
	for _, problem := range delivery.Problems {
		item := ui.Item{
			Badge: ui.Badge{Text: string(problem.Status), Tone: ui.Bad}, Title: ui.Link{Text: problem.Subject},
			Details: []string{"To " + problem.To + ", after " + findings.Plural(problem.Attempts, "attempt") + ": " + problem.LastError},
			Times:   []ui.Moment{{Label: "Queued", At: problem.Queued}},
		}
		if problem.Status == outbox.Waiting {
			item.Badge.Tone, item.Times = ui.Warn, append(item.Times, ui.Moment{Label: "next try", At: problem.NextTry})
		}
		card.Feed = append(card.Feed, item)
	}
	return card
}

func (h *health) lossTable() ui.Tabular {
	return &ui.Table[lossRow]{Rows: h.Losses, Sort: "-count", Columns: []ui.Column[lossRow]{
		{Key: "reason", Title: "Reason", Text: func(row lossRow) string { return row.Reason }},
		{Key: "service", Title: "Service", Text: func(row lossRow) string { return row.Service }},
		{Key: "environment", Title: "Environment", Minor: true, Text: func(row lossRow) string { return row.Environment }},
		{Key: "count", Title: "Count", Unit: chart.Count, Meter: true, Value: func(row lossRow) float64 { return float64(row.Count) }},
	}}
}

func (h *health) senderTable() ui.Tabular {
	tones := map[string]ui.Tone{"reporting": ui.Good, "quiet": ui.Warn, "closed": ui.Quiet}
	return &ui.Table[senderRow]{Rows: h.Senders, Limit: 15, Columns: []ui.Column[senderRow]{
		{Key: "service", Title: "Service", Text: func(row senderRow) string { return row.Service }},
		{Key: "host", Title: "Host", Text: func(row senderRow) string { return row.Host }},
		{Key: "environment", Title: "Environment", Minor: true, Text: func(row senderRow) string { return row.Environment }},
		{Key: "version", Title: "Version", Minor: true, Text: func(row senderRow) string { return row.Version }},
		{Key: "state", Title: "State", Text: func(row senderRow) string { return row.State }, Dress: func(row senderRow, cell *ui.Cell) {
			cell.Badges = []ui.Badge{{Text: row.State, Tone: tones[row.State]}}
		}},
		{Key: "skew", Title: "Clock ahead", Unit: chart.Seconds, Minor: true, Value: func(row senderRow) float64 { return math.Round(10*row.Skew) / 10 }},
		{Key: "heard", Title: "Last heard", Minor: true, Time: func(row senderRow) time.Time { return row.LastHeard }},
	}}
}
