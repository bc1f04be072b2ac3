package push

import (
	"slices"

	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	maxBacklogBytes   = 4 << 20
	maxBacklogWindows = 720
	// maxPartBytes is the size past which a Window is split. Sparse histograms grow a hundredfold when decoded, so
	// the series are capped as well.
	maxPartBytes  = 1 << 20
	maxPartSeries = 5000
	// maxMergedSeries bounds a merge of Windows whose names keep changing.
	maxMergedSeries = 30000
)

// A part is an encoded Window, or a piece of a large one.
type part struct {
	timing.EncodedWindow
	source timing.Source
	series int
	counts uint64 // The requests and page measurements in it, to say how many were lost.
}

// encode packs w into parts that each fit a push.
func encode(w *timing.Window) []part {
	if len(w.Series) > maxPartSeries {
		return encodeInPieces(w, len(w.Series)/maxPartSeries+1)
	}
	whole := part{EncodedWindow: w.Encode(), source: w.Source, series: len(w.Series)}
	if len(whole.Body) > maxPartBytes && len(w.Series)+len(w.Examples) > 1 {
		return encodeInPieces(w, len(whole.Body)/maxPartBytes+1)
	}
	for key, series := range w.Series {
		if key.Kind == timing.Route || key.Kind == timing.Page && key.By == "" || key.Name == LossReason {
			whole.counts += series.Count
		}
	}
	return []part{whole}
}

func encodeInPieces(w *timing.Window, count int) (parts []part) {
	for _, piece := range w.Split(count) {
		parts = append(parts, encode(piece)...)
	}
	return parts
}

// An interval is the parts of one Window.
type interval []part

func (v interval) bytes() (size int) {
	for _, p := range v {
		size += len(p.Body)
	}
	return size
}

// A backlog holds the Windows that no collector has seen, oldest first, in bounded memory.
type backlog struct {
	intervals []interval
	dropped   uint64 // Counts that were lost, and not yet reported.
}

func (b *backlog) add(w *timing.Window) {
	b.intervals = append(b.intervals, encode(w))
	// The newest Window always stays, however large.
	for len(b.intervals) > 1 && (len(b.intervals) > maxBacklogWindows || b.bytes() > maxBacklogBytes) {
		if b.mergeShortest() {
			continue
		}
		if b.bytes() <= 4*maxBacklogBytes && len(b.intervals) <= maxBacklogWindows {
			return
		}
		b.drop(b.intervals[0])
		b.intervals = slices.Delete(b.intervals, 0, 1)
	}
}

func (b *backlog) drop(parts []part) {
	for _, p := range parts {
		b.dropped += p.counts
	}
}

func (b *backlog) bytes() (size int) {
	for _, v := range b.intervals {
		size += v.bytes()
	}
	return size
}

// mergeShortest merges the two successive Windows of one source that together cover the least time, so that an
// outage loses resolution evenly. It reports false if every source has just one Window.
func (b *backlog) mergeShortest() bool {
	latest := map[timing.Source]int{}
	older, newer := -1, -1
	for i, v := range b.intervals {
		if before, ok := latest[v[0].source]; ok && (older < 0 ||
			v[0].End.Sub(b.intervals[before][0].Start) < b.intervals[newer][0].End.Sub(b.intervals[older][0].Start)) {
			older, newer = before, i
		}
		latest[v[0].source] = i
	}
	if older < 0 {
		return false
	}
	merged := timing.Window{Source: b.intervals[newer][0].source, Limit: maxMergedSeries}
	for _, p := range slices.Concat(b.intervals[older], b.intervals[newer]) {
		if w, err := p.Decode(); err == nil {
			merged.Merge(w)
		} else {
			b.dropped += p.counts
		}
	}
	merged.PruneTrees(timing.MaxWindowCalls)
	b.intervals[newer] = encode(&merged)
	b.intervals = slices.Delete(b.intervals, older, older+1)
	return true
}

// take removes as many of the oldest parts as fit one push.
func (b *backlog) take() (parts []part) {
	size, series := 0, 0
	for len(b.intervals) > 0 {
		next := b.intervals[0][0]
		if size, series = size+len(next.Body), series+next.series; len(parts) > 0 && (size > maxPartBytes || series > maxPartSeries) {
			break
		}
		parts = append(parts, next)
		if b.intervals[0] = b.intervals[0][1:]; len(b.intervals[0]) == 0 {
			b.intervals = slices.Delete(b.intervals, 0, 1)
		}
	}
	return parts
}

// putBack undoes take.
func (b *backlog) putBack(parts []part) {
	for _, p := range slices.Backward(parts) {
		if len(b.intervals) > 0 && b.intervals[0][0].source == p.source && b.intervals[0][0].End.Equal(p.End) {
			b.intervals[0] = append(interval{p}, b.intervals[0]...)
		} else {
			b.intervals = slices.Insert(b.intervals, 0, interval{p})
		}
	}
}
