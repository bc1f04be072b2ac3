package ui

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/internal/chart"
)

// Tabular is a Table of any kind of row.
type Tabular interface {
	view(id string, at Address) *tableView
	// WriteCSV writes every row that passes the filter, in the order on the page.
	WriteCSV(w io.Writer, id string, at Address) error
}

// A Table shows a list, or a tree if Children is set. The address holds its state, in <id>.sort, <id>.filter and
// <id>.rows. Only the rows that are shown are formatted, so a page costs little however long the list is.
type Table[T any] struct {
	Rows    []T
	Columns []Column[T]
	Sort    string // The key of the column to sort by at first, after "-" for falling order. Empty keeps Rows' order.
	Limit   int    // The rows to show at first. Zero means 25.
	Matrix  bool   // Columns share the width evenly.

	Children func(T) []T
	Weight   func(T) float64 // Decides which rows of a tree stay when there are more than Limit.
	Key      func(T) string  // Identifies a row of a tree across refreshes.
}

// IsTableState reports whether a parameter of an address only arranges a table.
func IsTableState(parameter string) bool {
	_, state, _ := strings.Cut(parameter, ".")
	return state == "sort" || state == "filter" || state == "rows"
}

// A Column has either Text or Value. The first column with Text takes the spare width.
type Column[T any] struct {
	Key, Title, Hint string
	Text             func(T) string
	Time             func(T) time.Time // In place of Text or Value.
	Value            func(T) float64   // NaN for none.
	Unit             chart.Unit
	Signed           bool           // Show a plus sign, as the value is a change.
	Meter            bool           // Draw a bar, relative to the largest value.
	Minor            bool           // Leave out on a phone.
	Dress            func(T, *Cell) // Adds a link, tone or badges to a cell that is shown.
}

// A Cell is what is shown of one value.
type Cell struct {
	Text, Href, Hint string
	Aside            string // Shown below a name on a phone, in place of a minor column.
	Tone             Tone   // Of the value, or of its meter.
	Key              Tone   // Of a square before a name, or of Spark.
	Heat             int    // From 1 for the best to 5 for the worst, or 0.
	Spark            string
	Badges           []Badge
}

// An entry is a row in the order of the page, where a tree lists each row before its children.
type entry[T any] struct {
	row    T
	depth  int
	weight float64
}

// arrange returns the rows that match the filter, with their ancestors, sorted among their siblings.
func (t *Table[T]) arrange(id string, at Address) []entry[T] {
	filter := strings.ToLower(strings.TrimSpace(at.Query.Get(id + ".filter")))
	order := t.order(id, at)
	var entries []entry[T]
	var add func(rows []T, depth int, ceiling float64)
	add = func(rows []T, depth int, ceiling float64) {
		for _, row := range t.sorted(rows, order) {
			before, weight := len(entries), ceiling
			if t.Weight != nil {
				weight = min(t.Weight(row), ceiling)
			}
			entries = append(entries, entry[T]{row, depth, weight})
			if t.Children != nil {
				add(t.Children(row), depth+1, weight)
			}
			if len(entries) == before+1 && !t.matches(row, filter) {
				entries = entries[:before]
			}
		}
	}
	add(t.Rows, 0, math.Inf(1))
	return entries
}

func (t *Table[T]) order(id string, at Address) string {
	return cmp.Or(at.Query.Get(id+".sort"), t.Sort)
}

func (t *Table[T]) matches(row T, filter string) bool {
	return filter == "" || slices.ContainsFunc(t.Columns, func(c Column[T]) bool {
		return c.Text != nil && strings.Contains(strings.ToLower(c.Text(row)), filter)
	})
}

func (t *Table[T]) sorted(rows []T, order string) []T {
	key, falling := strings.CutPrefix(order, "-")
	position := slices.IndexFunc(t.Columns, func(c Column[T]) bool { return c.Key == key })
	if position < 0 || len(rows) < 2 {
		return rows
	}
	type sortKey struct {
		text  string
		value float64
		index int
	}
	column, keys := t.Columns[position], make([]sortKey, len(rows))
	for i, row := range rows {
		keys[i].index = i
		switch {
		case column.Text != nil:
			keys[i].text = strings.ToLower(column.Text(row))
		case column.Time != nil:
			keys[i].value = float64(column.Time(row).UnixMilli())
		default:
			keys[i].value = column.Value(row)
		}
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		order := cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.text, b.text))
		// NaN compares lowest, but belongs last in either direction.
		if falling || math.IsNaN(a.value) != math.IsNaN(b.value) {
			order = -order
		}
		return cmp.Or(order, a.index-b.index)
	})
	sorted := make([]T, len(rows))
	for i, key := range keys {
		sorted[i] = rows[key.index]
	}
	return sorted
}

// heaviest keeps limit entries in their order. No entry outweighs its parent, and ties go to the earlier one,
// so what is kept of a tree is still a tree.
func heaviest[T any](entries []entry[T], limit int) []entry[T] {
	if len(entries) <= limit {
		return entries
	}
	positions := make([]int, len(entries))
	for i := range positions {
		positions[i] = i
	}
	slices.SortFunc(positions, func(a, b int) int { return cmp.Or(cmp.Compare(entries[b].weight, entries[a].weight), a-b) })
	slices.Sort(positions[:limit])
	kept := make([]entry[T], limit)
	for i := range kept {
		kept[i] = entries[positions[i]]
	}
	return kept
}
