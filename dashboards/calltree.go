package dashboards

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

const ownCode = "own code"

// A node is a call with its place in the tree.
type node struct {
	*timing.Call
	id       uint64       // Follows from the path, so it is the same in any range.
	within   timing.Nanos // The share of the call and of all below it.
	parent   *node
	children []*node // By falling within.
}

func newNode(call *timing.Call, parent *node) *node {
	n := &node{Call: call, within: call.Share, parent: parent}
	if parent != nil {
		n.id = pathID(parent.id, call)
	}
	for _, child := range call.Children {
		below := newNode(child, n)
		n.within += below.within
		n.children = append(n.children, below)
	}
	slices.SortFunc(n.children, func(a, b *node) int { return cmp.Or(cmp.Compare(b.within, a.within), cmp.Compare(a.id, b.id)) })
	return n
}

func pathID(parent uint64, call *timing.Call) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strconv.FormatUint(parent, 36) + "\x00" + call.Backend + "\x00" + call.Name))
	return hash.Sum64()
}

// key is the node's name in an address. The root's is empty.
func (n *node) key() string {
	if n.parent == nil {
		return ""
	}
	return strconv.FormatUint(n.id, 36)
}

// all lists n and every node below it, parents first.
func (n *node) all() []*node {
	nodes := []*node{n}
	for i := 0; i < len(nodes); i++ {
		nodes = append(nodes, nodes[i].children...)
	}
	return nodes
}

// colours gives each backend of a page its tone, the same in every card. Own code, "", has the first.
type colours map[string]ui.Tone

// coloursFor picks the backends that take the most time. They are coloured in the order of their names,
// so that two which swap ranks keep their colours.
func coloursFor(time map[string]timing.Nanos) colours {
	backends := slices.DeleteFunc(slices.Collect(maps.Keys(time)), func(name string) bool { return name == "" })
	slices.SortFunc(backends, func(a, b string) int { return cmp.Or(cmp.Compare(time[b], time[a]), cmp.Compare(a, b)) })
	backends = backends[:min(len(backends), len(ui.Palette)-1)]
	slices.Sort(backends)
	c := colours{"": ui.Palette[0]}
	for i, name := range backends {
		c[name] = ui.Palette[i+1]
	}
	return c
}

func (c colours) of(backend string) ui.Tone { return cmp.Or(c[backend], ui.Quiet) }

// addShares adds a tree's time to its backends, and the rest to "".
func addShares(shares map[string]timing.Nanos, call *timing.Call) map[string]timing.Nanos {
	shares[call.Backend] += call.Share
	for _, child := range call.Children {
		addShares(shares, child)
	}
	return shares
}

// callLink leads to the page of a function or backend operation.
func callLink(view links.View, backend, name string) string {
	if backend != "" {
		return view.Backend(backend, name)
	}
	return view.Function(name)
}

// A treeView shows one route's call tree in its several forms. Times are per request.
type treeView struct {
	root    *node
	colours colours
	view    links.View
}

func (t treeView) perRequest(sum float64) float64 { return sum / float64(max(t.root.Calls, 1)) }

// page is empty for the root, whose page this is.
func (t treeView) page(n *node) string {
	if n.parent == nil {
		return ""
	}
	return callLink(t.view, n.Backend, n.Name)
}

func (t treeView) dress(n *node, cell *ui.Cell) {
	cell.Key, cell.Href = t.colours.of(n.Backend), t.page(n)
}

func (t treeView) table(limit int) ui.Tabular {
	if t.root.Calls == 0 && len(t.root.children) == 0 {
		return nil
	}
	return &ui.Table[*node]{
		Rows: []*node{t.root}, Sort: "-time", Limit: limit,
		Children: func(n *node) []*node { return n.children },
		Weight:   func(n *node) float64 { return float64(n.within) },
		Key:      (*node).key,
		Columns: []ui.Column[*node]{
			{Key: "call", Title: "Call", Text: (*node).Label, Dress: t.dress},
			{
				Key: "time", Title: "Per request", Hint: "Time in the call and all below it. Parallel calls split their time.",
				Unit: chart.Seconds, Meter: true,
				Value: func(n *node) float64 { return t.perRequest(n.within.Seconds()) },
				Dress: func(n *node, cell *ui.Cell) { cell.Tone = t.colours.of(n.Backend) },
			},
			{Key: "share", Title: "Share", Unit: chart.Ratio, Minor: true, Value: func(n *node) float64 { return ratio(n.within, t.root.within) }},
			{
				Key: "self", Title: "Self", Hint: "Time per request in which no timed call below it ran.", Unit: chart.Seconds,
				Value: func(n *node) float64 { return t.perRequest(n.Self.Seconds()) },
			},
			{Key: "calls", Title: "Calls per request", Unit: chart.Count, Minor: true, Value: func(n *node) float64 { return t.perRequest(float64(n.Calls)) }},
			{Key: "each", Title: "Each call", Unit: chart.Seconds, Minor: true, Value: func(n *node) float64 { return ratio(n.Total.Seconds(), float64(n.Calls)) }},
			{Key: "max", Title: "Max", Unit: chart.Seconds, Minor: true, Value: func(n *node) float64 { return n.Max.Seconds() }},
			errorColumn(func(n *node) (uint64, uint64) { return n.Errors, n.Calls }),
		},
	}
}
