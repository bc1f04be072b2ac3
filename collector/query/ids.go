package query

import (
	"context"
	"errors"
	"slices"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// IDs lists the selected series in order, without reading their figures. To be quick it looks at whole quarter
// hours, and at whole days for a range of six hours or more, so it may list a series from just outside the range.
func (q *Querier) IDs(ctx context.Context, sel Select) ([]ID, error) {
	return q.scanIDs(ctx, sel, maxRows+1)
}

// AnyID is IDs for when one will do. It stops at the first that it finds.
func (q *Querier) AnyID(ctx context.Context, sel Select) ([]ID, error) { return q.scanIDs(ctx, sel, 1) }

func (q *Querier) scanIDs(ctx context.Context, sel Select, enough int) ([]ID, error) {
	grid, r := q.Grid(sel), q.rangeOf(sel.Scope)
	if r.Duration() >= day/4 && !sel.needsDetail() {
		r = Range{From: grid.Day(r.From).From, To: grid.Day(r.To.Add(-1)).To}
	} else {
		quarter := grid.Tiers()[store.QuarterTier].Step
		r = Range{From: r.From.Truncate(quarter), To: r.To.Add(quarter - 1).Truncate(quarter)}
	}
	sink, filter := namesOnly{newRowSet(sel), enough}, sel.filter()
	filter.NamesOnly = true
	if err := q.engine.Scan(ctx, filter, grid.Cover(nil, grid.Snap(r)), sink); err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	ids := make([]ID, min(len(sink.rows), enough))
	for i := range ids {
		ids[i] = sink.rows[i].ID
	}
	slices.SortFunc(ids, ID.Compare)
	return ids, nil
}

var errEnough = errors.New("enough series were found")

// namesOnly notes each series and then declines it. It takes one only to end the scan, in Target.
type namesOnly struct {
	*rowSet
	enough int
}

func (n namesOnly) Want(label store.Label) int {
	if handle := n.rowSet.Want(label); handle == maxRows || handle+1 >= n.enough {
		return handle
	}
	return -1
}

func (n namesOnly) Target(handle, _ int) (*timing.Series, error) {
	if handle == maxRows {
		return nil, errTooManyRows
	}
	return nil, errEnough
}
