package timing

import "math"

// A tree is one of a route's call trees while it is being folded.
type tree struct {
	root  node
	nodes nodeTable
	used  int // The slots of nodes that are taken.
	calls int
	// The slow tree repeats calls of the full one, which must not count twice as functions.
	countsFunctions bool
}

// A nodeTable finds nodes by Path, with open addressing. It is a power of two long, and at most half full.
type nodeTable []*node

// slot returns where the node of a path is, or would be.
func (t nodeTable) slot(path *Path) **node {
	for i := path.hash; ; i++ {
		if slot := &t[i&uint64(len(t)-1)]; *slot == nil || (*slot).path == path {
			return slot
		}
	}
}

// A node says where the spans of one Path count in one tree. It sums sequential requests in integers, which
// settle moves on to the call and the statistics.
type node struct {
	path  *Path
	stats *Stats // Nil at the root and in slow trees.

	calls, errors   uint64
	total, min, max int64

	call, parent *Call
	capped       bool // It counts under an Other call,
	nested       bool // and so does its parent, whose total already holds its own.
}

func (n *node) add(took int64, outcome Outcome) {
	n.calls++
	n.total += took
	if took < n.min {
		n.min = took
	}
	if took > n.max {
		n.max = took
	}
	if outcome.IsError() {
		n.errors++
	}
}

// tree returns t, which it sets up on first use.
func (f *Folder) tree(route *route, t *tree, detail string) *tree {
	if t.root.call == nil {
		f.plant(route, t, detail)
	}
	return t
}

func (f *Folder) plant(route *route, t *tree, detail string) {
	t.root = node{min: math.MaxInt64, call: f.window.At(Key{Kind: Tree, Name: route.name, Detail: detail}).Tree}
	t.nodes, t.countsFunctions = make(nodeTable, 1), detail != SlowRequests && !f.TreesOnly
}

func (f *Folder) node(t *tree, path *Path) *node {
	if path.parent == nil {
		return &t.root
	}
	if known := *t.nodes.slot(path); known != nil {
		return known
	}
	parent := f.node(t, path.parent)
	n := &node{path: path, parent: parent.call, min: math.MaxInt64}
	if parent.capped {
		n.call, n.capped, n.nested = parent.call, true, true
	} else if path.depth < MaxDepth {
		n.call = parent.call.Find(path.Backend, path.Name)
		if n.call == nil && t.calls < MaxTreeCalls && f.calls < MaxWindowCalls {
			n.call = parent.call.addChild(path.Backend, path.Name)
			t.calls++
			f.calls++
		}
	}
	if n.call == nil {
		n.call, n.capped = parent.call.Child("", Other), true
	}
	if t.countsFunctions {
		n.stats = f.function(callKey(path.Backend, path.Name))
	}
	f.nodes++
	if t.used++; 2*t.used > len(t.nodes) {
		old := t.nodes
		t.nodes = make(nodeTable, max(2*len(old), 8))
		for _, kept := range old {
			if kept != nil {
				*t.nodes.slot(kept.path) = kept
			}
		}
	}
	*t.nodes.slot(path) = n
	return n
}

func (f *Folder) function(key Key) *Stats {
	if f.window.Series[key] == nil {
		if f.functions++; f.functions > MaxFunctions {
			key = key.Overflow()
		}
	}
	return &f.window.At(key).Stats
}

// settleNodes moves the nodes' sums on, and forgets the nodes.
func (f *Folder) settleNodes() {
	for _, route := range f.routes {
		for _, t := range [...]*tree{&route.all, &route.slow, &route.stream} {
			t.root.settle()
			for _, n := range t.nodes {
				if n != nil {
					n.settle()
				}
			}
			clear(t.nodes)
			t.root, t.used = node{min: math.MaxInt64, call: t.root.call}, 0
		}
	}
	f.nodes = 0
}

func (n *node) settle() {
	if n.calls == 0 {
		return
	}
	total := Nanos(n.total)
	if n.stats != nil {
		// The histogram already holds these calls.
		n.stats.Merge(&Stats{Count: n.calls, Errors: n.errors, Sum: total, Min: Nanos(n.min), Max: Nanos(n.max)})
	}
	// In a sequential request, self and share are both a call's total less its children's.
	sums := Call{Calls: n.calls, Errors: n.errors, Total: total, Self: total, Share: total, Max: Nanos(n.max)}
	if n.nested {
		sums.Total = 0
	}
	if n.call.add(&sums); n.parent != nil {
		n.parent.Self -= total
		n.parent.Share -= total
	}
}
