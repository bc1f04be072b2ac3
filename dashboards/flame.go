package dashboards

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// narrowestFrame is the part of a flame graph's width below which calls are drawn together; zooming parts them.
	narrowestFrame = 0.003
	maxFrames      = 1500
)

// flame draws the call whose key the address has in "focus" at full width, beneath its callers.
func (t treeView) flame(at ui.Address) *ui.Flame {
	nodes := t.root.all()
	focus := nodes[max(slices.IndexFunc(nodes, func(n *node) bool { return n.key() == at.Query.Get("focus") }), 0)]
	if focus.within == 0 {
		return nil
	}
	flame := new(ui.Flame)
	add := func(n *node, depth int, x, width float64) {
		flame.Frames = append(flame.Frames, ui.Frame{Depth: depth, ID: n.key(), Href: at.With("focus", n.key()), Slice: ui.Slice{
			Name: n.Label(), Tone: t.colours.of(n.Backend), X: x, Width: width,
			Value: fmt.Sprintf("%s per request (%s), in %s calls", chart.Seconds.Format(t.perRequest(n.within.Seconds())),
				chart.Ratio.Format(ratio(n.within, t.root.within)), chart.Count.Format(t.perRequest(float64(n.Calls)))),
		}})
	}
	var callers []*node
	for n := focus.parent; n != nil; n = n.parent {
		callers = append(callers, n)
	}
	for i, n := range slices.Backward(callers) {
		add(n, len(callers)-1-i, 0, 1)
	}
	narrowest := focus.within * narrowestFrame
	if below := focus.all(); len(below) > maxFrames {
		slices.SortFunc(below, func(a, b *node) int { return cmp.Compare(b.within, a.within) })
		narrowest = max(narrowest, below[maxFrames].within)
	}
	var draw func(n *node, depth int, x float64)
	draw = func(n *node, depth int, x float64) {
		add(n, depth, x, ratio(n.within, focus.within))
		for i, child := range n.children {
			if child.within <= narrowest {
				if rest := t.joined(n.children[i:], focus); rest.Width > narrowestFrame {
					rest.X = x
					flame.Frames = append(flame.Frames, ui.Frame{Depth: depth + 1, ID: n.key() + "-rest", Href: at.With("focus", n.key()), Slice: rest})
				}
				break
			}
			draw(child, depth+1, x)
			x += ratio(child.within, focus.within)
		}
	}
	draw(focus, len(callers), 0)
	shares := addShares(map[string]timing.Nanos{}, focus.Call)
	for _, backend := range slices.Sorted(maps.Keys(t.colours)) {
		if shares[backend] > 0 {
			flame.Legend = append(flame.Legend, ui.Slice{
				Name: cmp.Or(backend, ownCode), Tone: t.colours[backend], Value: chart.Seconds.Format(t.perRequest(shares[backend].Seconds())),
			})
		}
	}
	return flame
}

// joined stands for calls that are too narrow to draw, whose time would otherwise seem to be their caller's own.
func (t treeView) joined(calls []*node, focus *node) ui.Slice {
	var within timing.Nanos
	tone := t.colours.of(calls[0].Backend)
	for _, n := range calls {
		if within += n.within; n.Backend != calls[0].Backend {
			tone = ui.Quiet
		}
	}
	return ui.Slice{
		Name: fmt.Sprintf("%d shorter calls", len(calls)), Tone: tone, Width: ratio(within, focus.within),
		Value: chart.Seconds.Format(t.perRequest(within.Seconds())) + " per request, together",
	}
}
