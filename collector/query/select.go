package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// maxRows bounds the series of one answer.
const maxRows = 200_000

// A Select picks series. An empty field matches everything, so use Match to ask for an empty Detail or By.
type Select struct {
	Scope
	Kind             timing.Kind   // Zero, with no Kinds, is every kind but Instance.
	Kinds            []timing.Kind // More kinds, read in the same snapshot.
	Name, Detail, By string        // A Name makes a query much cheaper.
	// ByVersion keeps versions apart. Like Scope.Version and the kind Instance, it reaches only as far back as the
	// quarter-hour tier.
	ByVersion bool
	// NoHistograms makes a query cheaper that needs no percentiles. The histograms in its answer are of no use.
	NoHistograms bool
	Match        func(ID) bool // Nil matches everything.
	// Rename, if set, gives the ID under which a matching series counts. Series with the same new ID are merged.
	Rename func(ID) ID
}

// An ID names a series in an answer. Version is set only when the selection has ByVersion or a Version.
type ID struct {
	Service, Environment, Version string
	timing.Key
}

// Compare orders IDs by service, environment, key and version.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Service, other.Service), cmp.Compare(id.Environment, other.Environment),
		id.Key.Compare(other.Key), cmp.Compare(id.Version, other.Version))
}

// A Row is the merge of one series over a range.
type Row struct {
	ID
	*timing.Series
	Sampling timing.Sampling // The worst of what was merged.
}

func (s Select) kinds() []timing.Kind {
	kinds := append([]timing.Kind{}, s.Kinds...)
	if s.Kind != 0 {
		return append(kinds, s.Kind)
	}
	for kind := timing.Route; kind.Valid() && len(s.Kinds) == 0; kind++ {
		if kind != timing.Instance {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (s Select) filter() store.Filter {
	filter := s.Scope.filter()
	filter.Kinds, filter.Name, filter.NoHistograms = s.kinds(), s.Name, s.NoHistograms
	return filter
}

func (s Select) needsDetail() bool {
	return s.ByVersion || s.Version != "" || slices.Contains(s.kinds(), timing.Instance)
}

// rowSet is a store.Sink that merges a whole scan into one Row for each ID.
type rowSet struct {
	sel     Select
	handles map[ID]int
	rows    []Row
}

func newRowSet(sel Select) *rowSet { return &rowSet{sel: sel, handles: map[ID]int{}} }

func (r *rowSet) Want(label store.Label) int {
	id := ID{Service: label.Service, Environment: label.Environment, Key: label.Key}
	if r.sel.ByVersion || r.sel.Version != "" {
		id.Version = label.Version
	}
	if r.sel.Detail != "" && r.sel.Detail != id.Detail || r.sel.By != "" && r.sel.By != id.By || r.sel.Match != nil && !r.sel.Match(id) {
		return -1
	}
	if r.sel.Rename != nil {
		id = r.sel.Rename(id)
	}
	handle, known := r.handles[id]
	if !known {
		if handle = len(r.rows); handle == maxRows {
			return handle // Target refuses it.
		}
		r.handles[id] = handle
		r.rows = append(r.rows, Row{ID: id, Series: new(timing.Series)})
	}
	r.rows[handle].Sampling = max(r.rows[handle].Sampling, label.Sampling)
	return handle
}

var errTooManyRows = fmt.Errorf("%w: over %d series; name a service", ErrTooLarge, maxRows)

func (r *rowSet) Step(int) int { return 0 }

func (r *rowSet) Target(handle, _ int) (*timing.Series, error) {
	if handle == maxRows {
		return nil, errTooManyRows
	}
	return r.rows[handle].Series, nil
}
