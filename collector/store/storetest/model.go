package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

const day = 24 * time.Hour

// A model keeps every Window as it was pushed, and answers by looking at them all.
type model struct {
	*Bench
	random  *rand.Rand
	windows []*timing.Window
}

// answersEqualModel pushes Windows of every age while time passes, and asks about ranges that end in every tier.
func answersEqualModel(b *Bench) {
	m := &model{Bench: b, random: rand.New(rand.NewPCG(7, 11))}
	for round := range 8 {
		var windows []*timing.Window
		for range 16 {
			windows = append(windows, m.window())
		}
		b.Push(1, uint64(round), windows...)
		m.windows = append(m.windows, windows...)
		b.Advance(time.Duration(m.random.Int64N(int64(time.Hour))))
		switch round % 4 {
		case 1:
			b.Flush()
		case 3:
			b.Reopen()
		}
		for range 5 {
			sel := m.selection()
			m.checkTotals(sel)
			m.checkTimeline(sel)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (m *model) age() time.Duration {
	return time.Duration(m.random.Int64N(int64(pick(m.random, time.Minute, time.Hour, 8*time.Hour, 9*day, 70*day))))
}

func (m *model) window() *timing.Window {
	r := m.random
	w := m.Window(m.age(), 0)
	w.Source = timing.Source{
		Service: pick(r, "mail", "index"), Environment: pick(r, timing.Production, timing.Production, "staging"),
		Version: pick(r, "", "v1", "v2"), Host: pick(r, "a", "b"),
	}
	for range 1 + r.IntN(6) {
		key := timing.Key{Kind: pick(r, timing.Route, timing.Route, timing.Tree, timing.Backend, timing.Page), Name: fmt.Sprint("name ", r.IntN(3))}
		if key.Kind == timing.Tree {
			call := w.At(key).Tree.Child(pick(r, "", "db"), pick(r, "get", "put")).Child("", pick(r, "parse", "copy"))
			call.Calls, call.Total, call.Max = call.Calls+1, call.Total+1500, timing.Nanos(r.IntN(1000))
			continue
		}
		if key.Kind == timing.Page {
			key.Detail, key.By, key.Group = "load", "device", pick(r, "mobile", "desktop")
		}
		series := w.At(key)
		for range pick(r, 1, 5, 60) {
			series.ObserveN(time.Duration(1e7*math.Exp(r.NormFloat64())), pick[uint64](r, 1, 1, 9, 300))
		}
		series.ObserveN(0, r.Uint64N(2))
		series.Count, series.Untimed, series.Errors = series.Count+1, series.Untimed+1, series.Errors+r.Uint64N(2)
		series.Tallies.Add(timing.HangUps, r.Uint64N(5))
		series.Peaks.Raise(timing.InFlight, r.Uint64N(50))
	}
	w.SumInstance()
	return w
}

func (m *model) selection() query.Select {
	r, ages := m.random, []time.Duration{m.age(), pick(m.random, 0, m.age())}
	return query.Select{
		Scope: query.Scope{
			Service: pick(r, "", "", "mail"), Environment: pick(r, "", "", "staging", query.AllEnvironments), Version: pick(r, "", "", "", "v1"),
			From: m.Now().Add(-slices.Max(ages)), To: m.Now().Add(-slices.Min(ages)),
		},
		Kind: pick(r, 0, 0, 0, timing.Route, timing.Instance), Name: pick(r, "", "", "name 1"), ByVersion: r.IntN(4) == 0,
	}
}

func (m *model) answer(sel query.Select, r query.Range) map[query.ID]*timing.Series {
	rows := map[query.ID]*timing.Series{}
	for _, w := range m.windows {
		if !w.End.After(r.From) || w.End.After(r.To) || cmp.Or(sel.Service, w.Service) != w.Service || cmp.Or(sel.Version, w.Version) != w.Version ||
			sel.Environment != query.AllEnvironments && cmp.Or(sel.Environment, timing.Production) != w.Environment {
			continue
		}
		for key, series := range w.Series {
			if sel.Kind != key.Kind && (sel.Kind != 0 || key.Kind == timing.Instance) || cmp.Or(sel.Name, key.Name) != key.Name {
				continue
			}
			id := query.ID{Service: w.Service, Environment: w.Environment, Key: key}
			if sel.ByVersion || sel.Version != "" {
				id.Version = w.Version
			}
			if rows[id] == nil {
				rows[id] = new(timing.Series)
			}
			rows[id].Merge(series)
		}
	}
	return rows
}

func (m *model) checkTotals(sel query.Select) {
	totals, err := m.Totals(m.Context(), sel)
	m.Must(err)
	grid := m.Grid(sel)
	if tiers := grid.Tiers(); sel.From.After(tiers[len(tiers)-1].Oldest) {
		before, after := sel.From.Sub(totals.Covered.From), totals.Covered.To.Sub(sel.To)
		if before < 0 || before >= grid.Resolution(sel.From) || after < 0 || after >= grid.Resolution(sel.To.Add(-time.Second)) {
			m.Fatalf("%v to %v was answered for %v", sel.From, sel.To, totals.Covered)
		}
	}
	ids, err := m.IDs(m.Context(), sel)
	m.Must(err)
	one, err := m.AnyID(m.Context(), sel)
	if m.Must(err); len(one) != min(len(ids), 1) || len(one) > 0 && !slices.Contains(ids, one[0]) {
		m.Fatalf("AnyID gave %v of %v, for %+v", one, ids, sel)
	}
	got := map[query.ID]*timing.Series{}
	for _, row := range totals.Rows {
		if got[row.ID] = row.Series; !slices.Contains(ids, row.ID) {
			m.Fatalf("IDs lacks %v, for %+v", row.ID, sel)
		}
	}
	m.compare(sel, totals.Covered, got)

	sel.NoHistograms = true
	totals, err = m.Totals(m.Context(), sel)
	if m.Must(err); len(totals.Rows) != len(got) {
		m.Fatalf("%+v has %d series, want %d", sel, len(totals.Rows), len(got))
	}
	for _, row := range totals.Rows {
		row.Histogram, got[row.ID] = got[row.ID].Histogram, row.Series
	}
	m.compare(sel, totals.Covered, got)
}

func (m *model) checkTimeline(sel query.Select) {
	timeline, err := m.Timeline(m.Context(), sel, pick(m.random, sel.To.Sub(sel.From)/7, max(sel.To.Sub(sel.From)/7, 5*time.Minute).Truncate(5*time.Minute), day))
	m.Must(err)
	steps := make([]map[query.ID]*timing.Series, len(timeline.Bounds)-1)
	for i := range steps {
		steps[i] = map[query.ID]*timing.Series{}
	}
	for _, line := range timeline.Lines {
		for _, point := range line.Points {
			steps[point.Index][line.ID] = point.Series
		}
	}
	for i, got := range steps {
		m.compare(sel, query.Range{From: timeline.Bounds[i], To: timeline.Bounds[i+1]}, got)
	}
}

func (m *model) compare(sel query.Select, r query.Range, got map[query.ID]*timing.Series) {
	want := m.answer(sel, r)
	if len(got) != len(want) {
		m.Fatalf("%v of %+v has %d series, want %d", r, sel, len(got), len(want))
	}
	for id, series := range want {
		if got[id] == nil || !bytes.Equal(canonical(got[id]), canonical(series)) {
			m.Fatalf("%v of %+v has for %v\n%+v, want\n%+v", r, sel, id, got[id], series)
		}
	}
}

func canonical(s *timing.Series) []byte {
	if s.Tree != nil {
		s.Tree.Sort()
	}
	return s.Append(nil)
}
