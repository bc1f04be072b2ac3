package victoria

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// maxCells bounds the series that a scan holds in memory at once.
	maxCells = 100_000
	// maxExportsPerTier is how many separate stretches of one tier are worth a request each.
	maxExportsPerTier = 3
)

var errTooManyCells = fmt.Errorf("%w: over %d series in one step; name a service", query.ErrTooLarge, maxCells)

// Scan reads this collector's timings from its own store, and those of all others from VictoriaMetrics. While that
// cannot be reached it fails, rather than answer for part of the fleet.
func (e *Engine) Scan(ctx context.Context, filter store.Filter, slots []store.Slot, sink store.Sink) error {
	members, err := e.catalog.others()
	if err != nil || len(slots) == 0 {
		return err
	}
	s := &scan{engine: e, grid: e.Grid(), members: members, filter: filter, slots: slots, sink: sink, wanted: map[subject]wantedSeries{}}
	return s.run(ctx, 0, len(slots))
}

type scan struct {
	engine  *Engine
	grid    store.Grid
	members map[string]member
	filter  store.Filter
	slots   []store.Slot
	sink    store.Sink
	wanted  map[subject]wantedSeries
}

type wantedSeries struct {
	handle int // The sink's.
	key    timing.Key
}

type cellKey struct{ step, handle int }

// run scans slots[from:to]. The engine answers series by series and the sink takes step by step, so the answer is
// gathered first; if it is too large for that, each half is scanned by itself.
func (s *scan) run(ctx context.Context, from, to int) error {
	cells, err := s.fetch(ctx, from, to)
	if first, last := s.sink.Step(from), s.sink.Step(to-1); errors.Is(err, errTooManyCells) && first < last {
		middle := from + sort.Search(to-from, func(i int) bool { return s.sink.Step(from+i) > (first+last)/2 })
		if err := s.run(ctx, from, middle); err != nil {
			return err
		}
		return s.run(ctx, middle, to)
	}
	if err != nil {
		return err
	}
	both := &interleaver{Sink: s.sink, offset: from, next: from, cells: cells, noHistograms: s.filter.NoHistograms}
	both.order = slices.SortedFunc(maps.Keys(cells), func(a, b cellKey) int { return cmp.Or(a.step-b.step, a.handle-b.handle) })
	if err := s.engine.Store.Scan(ctx, s.filter, s.slots[from:to], both); err != nil {
		return err
	}
	return both.deliverUpTo(to - 1)
}

// A request is one export. It is either for slots as they were planned, from all other collectors, or for the finer
// slots that stand in for those that one collector has not sealed.
type request struct {
	tier         int
	after, until int64
	collector    string
}

func (s *scan) requests(slots []store.Slot) []request {
	var all []request
	for tier := store.FinestTier; tier <= store.DayTier; tier++ {
		var planned []request
		coarser := request{after: slots[len(slots)-1].End}
		for _, slot := range slots {
			if last := len(planned) - 1; slot.Tier == tier && last >= 0 && planned[last].until == slot.Start {
				planned[last].until = slot.End
			} else if slot.Tier == tier {
				planned = append(planned, request{tier: tier, after: slot.Start, until: slot.End})
			} else if slot.Tier > tier {
				coarser.after, coarser.until = min(coarser.after, slot.Start), slot.End
			}
		}
		if len(planned) > maxExportsPerTier {
			planned = []request{{tier: tier, after: planned[0].after, until: planned[len(planned)-1].until}}
		}
		all = append(all, planned...)
		for id, m := range s.members {
			if tier == store.DayTier {
				break
			}
			finer := request{tier, max(coarser.after, s.grid.SlotAfter(tier+1, m.sealed).Start), min(coarser.until, m.latest), id}
			if tier > store.FinestTier {
				finer.until = min(finer.until, s.grid.SlotAfter(tier, m.sealed).Start)
			}
			if finer.after < finer.until {
				all = append(all, finer)
			}
		}
	}
	return all
}

// takes reports whether a sample that a request returned is the one to count for a planned slot.
func (s *scan) takes(r request, collector string, slot store.Slot) bool {
	sealed := s.members[collector].sealed
	if r.collector == "" {
		return slot.Tier == r.tier && (r.tier == store.FinestTier || slot.End <= sealed)
	}
	// The bounds of the request leave only slots that are sealed while the next coarser one is not.
	return slot.Tier > r.tier && slot.End > sealed
}

func (s *scan) fetch(ctx context.Context, from, to int) (map[cellKey]*cell, error) {
	slots, cells := s.slots[from:to], map[cellKey]*cell{}
	for _, r := range s.requests(slots) {
		err := s.engine.client.export(ctx, s.selector(r).String(), r.after, r.until, func(l *line[labels]) error {
			var into *cell
			var slotEnd int64
			for i, stamp := range l.Timestamps {
				end, position := splitStamp(stamp)
				if end != slotEnd {
					slotEnd, into = end, nil
					slot := sort.Search(len(slots), func(i int) bool { return slots[i].End >= end })
					if slot == len(slots) || slots[slot].Start >= end || !s.takes(r, l.Metric.Collector, slots[slot]) {
						continue
					}
					wanted := s.want(l.Metric.subject)
					if wanted.handle < 0 {
						return nil
					}
					key := cellKey{s.sink.Step(from + slot), wanted.handle}
					if into = cells[key]; into == nil {
						if len(cells) == maxCells {
							return errTooManyCells
						}
						into = &cell{key: wanted.key}
						cells[key] = into
					}
				}
				if into != nil {
					into.add(&l.Metric.field, position, l.Values[i])
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// want asks the sink about a series, once.
func (s *scan) want(of subject) wantedSeries {
	wanted, asked := s.wanted[of]
	if !asked {
		label, known := of.label()
		if wanted = (wantedSeries{-1, label.Key}); known {
			wanted.handle = s.sink.Want(label)
		}
		s.wanted[of] = wanted
	}
	return wanted
}

func (s *scan) selector(r request) selector {
	kinds := make([]string, len(s.filter.Kinds))
	for i, kind := range s.filter.Kinds {
		kinds[i] = kind.String()
	}
	sel := s.engine.tierSelector(r.tier, s.filter).with("kind", "=~", strings.Join(kinds, "|"))
	if s.filter.NamesOnly {
		sel = sel.with("__name__", "=", countMetric)
	} else if s.filter.NoHistograms {
		sel = sel.with("__name__", "!=", histogramMetric)
	}
	if r.collector != "" {
		return sel.with("collector", "=", r.collector)
	}
	return sel.with("collector", "!=", s.engine.id)
}

func (e *Engine) tierSelector(tier int, f store.Filter) selector {
	return selector{}.with("__name__", "=~", metricPrefix+".+").with("tier", "=", e.tierNames[tier]).
		with("service", "=", f.Service).with("environment", "=", f.Environment).with("version", "=", f.Version).with("name", "=", f.Name)
}

// An interleaver passes the local scan of some slots on to the real sink, and slips in the cells as their steps come.
type interleaver struct {
	store.Sink
	offset int // Of the local scan's first slot.
	next   int // No cell is left for a slot before this one.
	cells  map[cellKey]*cell
	order  []cellKey

	noHistograms bool
}

func (v *interleaver) Step(slot int) int { return v.Sink.Step(v.offset + slot) }

func (v *interleaver) Target(handle, slot int) (*timing.Series, error) {
	if err := v.deliverUpTo(v.offset + slot); err != nil {
		return nil, err
	}
	return v.Sink.Target(handle, v.offset+slot)
}

func (v *interleaver) deliverUpTo(slot int) error {
	for ; v.next <= slot; v.next++ {
		for step := v.Sink.Step(v.next); len(v.order) > 0 && v.order[0].step == step; v.order = v.order[1:] {
			target, err := v.Sink.Target(v.order[0].handle, v.next)
			if err != nil {
				return err
			}
			target.Merge(v.cells[v.order[0]].finish(v.noHistograms))
		}
	}
	return nil
}
