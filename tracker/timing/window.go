package timing

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Production is the environment of a Source that names none.
const Production = "production"

// A Source says where timings come from.
type Source struct {
	Service, Environment, Version, Host string
}

// Sampling says how far a Window's counts can be trusted. Larger values are worse, and a merge keeps the worst.
type Sampling uint8

// The kinds of sampling. Their numbers are part of the stored format.
const (
	Complete    Sampling = iota // From a Tracker or a beacon: nothing was left out.
	Scaled                      // From OTLP, with a known head sampling rate that the counts make up for.
	AsReceived                  // From OTLP, with unknown sampling.
	TailSampled                 // From OTLP, chosen by outcome: rates and percentiles are biased.
)

// String returns "complete", "scaled", "as received" or "tail-sampled".
func (s Sampling) String() string {
	return [...]string{"complete", "scaled", "as received", "tail-sampled"}[s&3]
}

// A Window is one interval of one source's timings. The zero value is empty and ready to use.
type Window struct {
	Source
	Start, End time.Time
	Sampling   Sampling
	Series     map[Key]*Series
	Examples   []Example

	// Limit caps the number of series: past it, new keys count under their Overflow key. Zero means no cap.
	// It is not encoded.
	Limit int
}

// At returns the series for key, adding an empty one if need be.
func (w *Window) At(key Key) *Series {
	if series := w.Series[key]; series != nil {
		return series
	}
	if w.Limit > 0 && len(w.Series) >= w.Limit && key.Kind != Loss && key.Kind != Instance && key != key.Overflow() {
		return w.At(key.Overflow())
	}
	if w.Series == nil {
		w.Series = map[Key]*Series{}
	}
	return w.add(key, new(Series))
}

func (w *Window) add(key Key, series *Series) *Series {
	if key.Kind == Tree {
		series.Tree = &Call{Name: key.Name}
	}
	w.Series[key] = series
	return series
}

// CountLoss counts n things that were dropped, capped or refused for a reason.
func (w *Window) CountLoss(reason string, n uint64) {
	if n > 0 {
		loss := w.At(Key{Kind: Loss, Name: reason})
		loss.Count += n
		loss.Untimed += n
	}
}

// Merge adds other's series and examples to w, and widens w's interval to cover other's. It keeps w's Source,
// and of the examples, the longest for each route and reason. It does not change other, then or later.
func (w *Window) Merge(other *Window) {
	if !other.Start.IsZero() && (w.Start.IsZero() || other.Start.Before(w.Start)) {
		w.Start = other.Start
	}
	if other.End.After(w.End) {
		w.End = other.End
	}
	w.Sampling = max(w.Sampling, other.Sampling)
	merge := func(into, from *Series) {
		if into.Merge(from); w.Limit > 0 && into.Tree != nil {
			into.Tree.Prune(MaxTreeCalls)
		}
	}
	if w.Series == nil && len(other.Series) > 0 {
		w.Series = make(map[Key]*Series, len(other.Series))
	}
	mayOverflow := w.Limit > 0 && len(w.Series)+len(other.Series) > w.Limit
	var unknown []Key
	for key, series := range other.Series {
		if mayOverflow && w.Series[key] == nil {
			unknown = append(unknown, key)
		} else {
			merge(w.At(key), series)
		}
	}
	slices.SortFunc(unknown, Key.Compare) // So routes take the last places before functions do.
	for _, key := range unknown {
		merge(w.At(key), other.Series[key])
	}
	w.mergeExamples(other.Examples)
}

func (w *Window) mergeExamples(examples []Example) {
	if len(examples) == 0 {
		return
	}
	type slot struct {
		route  string
		reason Reason
	}
	positions := make(map[slot]int, len(w.Examples))
	for i, example := range w.Examples {
		positions[slot{example.Route, example.Reason}] = i
	}
	for _, example := range examples {
		if i, ok := positions[slot{example.Route, example.Reason}]; ok {
			if example.Duration > w.Examples[i].Duration {
				w.Examples[i] = example
			}
		} else if w.Limit == 0 || len(w.Examples) < w.Limit {
			positions[slot{example.Route, example.Reason}] = len(w.Examples)
			w.Examples = append(w.Examples, example)
		}
	}
}

// Clone returns a copy that later changes to w do not reach.
func (w *Window) Clone() *Window {
	clone := &Window{Source: w.Source}
	clone.Merge(w)
	clone.Limit = w.Limit
	return clone
}

// Split divides w's series and then its examples evenly among at most count Windows, which share them with w.
// The series stay in key order, so that routes still come before functions wherever the pieces meet a cap.
func (w *Window) Split(count int) (pieces []*Window) {
	keys, items := w.Keys(), len(w.Series)+len(w.Examples)
	for from, size := 0, (items+count-1)/count; from < items; from += size {
		piece, to := *w, min(from+size, items)
		own := keys[min(from, len(keys)):min(to, len(keys))]
		piece.Series = make(map[Key]*Series, len(own))
		for _, key := range own {
			piece.Series[key] = w.Series[key]
		}
		piece.Examples = slices.Clip(w.Examples[max(from-len(keys), 0):max(to-len(keys), 0)])
		pieces = append(pieces, &piece)
	}
	return pieces
}

// Keys returns the keys of w's series in a fixed order.
func (w *Window) Keys() []Key {
	keys := slices.AppendSeq(make([]Key, 0, len(w.Series)), maps.Keys(w.Series))
	slices.SortFunc(keys, Key.Compare)
	return keys
}

// Compare orders keys by kind, then by their names.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return cmp.Compare(k.Kind, other.Kind)
	}
	if c := strings.Compare(k.Name, other.Name); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(k.Detail, other.Detail), cmp.Compare(k.By, other.By), cmp.Compare(k.Group, other.Group))
}

// SumInstance adds the Instance series of w's host, from w's routes. A source calls it once per Window.
func (w *Window) SumInstance() {
	var sum Stats
	for key, series := range w.Series {
		if key.Kind == Route && key.Name != Background {
			sum.Merge(&series.Stats)
		}
	}
	if sum.Count > 0 && w.Host != "" {
		w.At(Key{Kind: Instance, Name: w.Host}).Stats.Merge(&sum)
	}
}

// PruneTrees shrinks the largest trees until all together have about limit calls.
func (w *Window) PruneTrees(limit int) {
	var sizes []int
	for _, series := range w.Series {
		if series.Tree != nil {
			sizes = append(sizes, series.Tree.Size())
		}
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if fair := limit / (len(sizes) - i); size > fair {
			for _, series := range w.Series {
				if series.Tree != nil {
					series.Tree.Prune(max(fair, 2))
				}
			}
			return
		}
		limit -= size
	}
}
