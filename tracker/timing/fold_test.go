package timing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

var testPaths = NewPaths()

// add appends a span, and returns its index.
func (r *Request) add(parent int, name string, start, end int64) int {
	if len(r.Spans) == 0 {
		r.Spans = []Span{{Path: RootPath, Start: start, End: end}}
		return 0
	}
	r.Spans = append(r.Spans, Span{Path: testPaths.Named(r.Spans[parent].Path, "", name), Start: start, End: end, Parent: int32(parent)})
	return len(r.Spans) - 1
}

func foldAll(requests ...*Request) *Window {
	var f Folder
	for _, r := range requests {
		f.Add(r)
	}
	return f.Cut(time.Unix(0, 0))
}

func callsByName(w *Window) map[string]*Call {
	calls := map[string]*Call{}
	for path := range w.At(Key{Kind: Tree, Name: "r"}).Tree.Walk() {
		calls[path[len(path)-1].Name] = path[len(path)-1]
	}
	return calls
}

// Spans overlap in every way, and under even seeds outlive their parents. The expected figures come from counting each nanosecond.
func TestSelfAndShareMatchTheirDefinitions(t *testing.T) {
	const unit = 1000
	for seed := range uint64(1000) {
		random, r := rand.New(rand.NewPCG(seed, 3)), &Request{Route: "r"}
		r.add(0, "", 10*unit, 50*unit)
		for i := 1; i <= random.IntN(14)+1; i++ {
			parent, start, length := random.IntN(i), random.Int64N(55)*unit, random.Int64N(20)*unit
			if above := r.Spans[parent]; seed%2 == 1 {
				start = above.Start + start%(above.End-above.Start+unit)
				length = min(length, above.End-start)
			}
			r.add(parent, fmt.Sprint(i), start, start+length)
		}
		self, share := make([]float64, len(r.Spans)), make([]float64, len(r.Spans))
		for now := int64(0); now < 80*unit; now += unit {
			isOpen := func(i int) bool { return r.Spans[i].Start <= now && now < r.Spans[i].End }
			hasChild, hasDescendant := map[int32]bool{}, map[int32]bool{}
			for i := 1; i < len(r.Spans); i++ {
				if !isOpen(i) {
					continue
				}
				hasChild[r.Spans[i].Parent] = true
				for above := int32(i); above != 0; {
					above = r.Spans[above].Parent
					hasDescendant[above] = true
				}
			}
			var innermost []int
			for i := range r.Spans {
				if isOpen(i) && !hasChild[int32(i)] {
					self[i] += unit
				}
				if isOpen(i) && !hasDescendant[int32(i)] && isOpen(0) {
					innermost = append(innermost, i)
				}
			}
			for _, i := range innermost {
				share[i] += unit / float64(len(innermost))
			}
		}
		calls := callsByName(foldAll(r))
		calls["0"] = calls["r"]
		for i := range r.Spans {
			if call := calls[fmt.Sprint(i)]; float64(call.Self) != self[i] || math.Abs(float64(call.Share)-share[i]) > float64(len(r.Spans)) {
				t.Fatalf("seed %d: span %d has self %.0f and share %.0f, want %.0f and %.1f", seed, i, call.Self, call.Share, self[i], share[i])
			}
		}
		if got := calls["r"].TreeShare(); got != 40*unit {
			t.Fatalf("seed %d: shares add up to %.0f", seed, got)
		}
	}
}

func sequentialRequest(random *rand.Rand) *Request {
	r, now := &Request{Route: "r"}, int64(0)
	var call func(parent, depth int)
	call = func(parent, depth int) {
		now += random.Int64N(1000)
		i := r.add(parent, fmt.Sprint("f", random.IntN(4)), now, 0)
		for range random.IntN(depth + 1) {
			call(i, depth-1)
		}
		now += random.Int64N(3) * random.Int64N(1e6)
		r.Spans[i].End, r.Spans[i].Outcome = now, Outcome(random.IntN(4)*(random.IntN(5)/4))
	}
	call(0, 4)
	return r
}

func TestBothFoldsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	var quick, general []*Request
	for range 300 {
		r := sequentialRequest(random)
		promised := *r
		promised.Sequential = true
		quick, general = append(quick, &promised), append(general, r)
	}
	a, b := foldAll(quick...), foldAll(general...)
	if !reflect.DeepEqual(a.Encode().Body, b.Encode().Body) {
		t.Errorf("the sequential fold gives\n%v\nand the general one\n%v", NewReport(a).Functions, NewReport(b).Functions)
	}
}

func TestSlowTreeAndExamples(t *testing.T) {
	f := Folder{Recent: new(Recent)}
	round := func() *Window {
		for i := range int64(1000) {
			r := &Request{Method: "GET", Route: "/r", TraceID: fmt.Sprint(i)}
			r.add(0, "", 0, 1e6+i*1e5)
			if r.add(0, "cache", 0, 100); i >= 990 {
				r.Spans[r.add(0, "disk", 100, 5e5)].Outcome = Failed
				r.Spans[0].Outcome = Failed
			}
			f.Add(r)
		}
		w := f.Cut(time.Unix(100, 0))
		f.Recent.Learn(w, time.Now())
		return w
	}
	round()
	w := round()
	slow := w.At(Key{Kind: Tree, Name: "GET /r", Detail: SlowRequests})
	if threshold := slow.Peaks.Get(SlowThreshold); threshold < 93e6 || threshold > 99e6 || slow.Tree.Calls != (1009e5-threshold)/1e5+1 {
		t.Errorf("the slow tree has %d requests from %d ns", slow.Tree.Calls, threshold)
	}
	if slow.Tree.Find("", "disk").Calls != 10 || w.At(Key{Kind: Function, Name: "disk"}).Count != 10 {
		t.Error("slow calls must be in the slow tree, and count once as functions")
	}
	want := Example{
		Route: "GET /r", Reason: Slowest, Start: time.Unix(100, 0), Duration: 1009e5, TraceID: "999",
		Spans: []ExampleSpan{
			{Name: "GET /r", Parent: -1, Duration: 1009e5, Failed: true},
			{Name: "cache", Duration: 100},
			{Name: "disk", Offset: 100, Duration: 5e5 - 100, Failed: true},
		},
	}
	if len(w.Examples) != 2 || !reflect.DeepEqual(w.Examples[0], want) || w.Examples[1].TraceID != "990" {
		t.Errorf("examples are %+v", w.Examples)
	}
}

func TestLongExampleKeepsItsLongestSpans(t *testing.T) {
	r := &Request{Route: "r"}
	r.add(0, "", 0, 1e9)
	for i := range int64(1000) {
		r.add(0, "quick", i, i+1)
	}
	r.add(r.add(0, "outer", 2000, 9e8), "culprit", 2000, 8e8)
	e := foldAll(r).Examples[0]
	last := e.Spans[len(e.Spans)-1]
	if len(e.Spans) != MaxExampleSpans || e.Omitted != 1003-MaxExampleSpans || last.Name != "culprit" || e.Spans[last.Parent].Name != "outer" {
		t.Errorf("%d spans, %d omitted, ending with %+v", len(e.Spans), e.Omitted, last)
	}
}

func TestRoutesPastTheCapCountAsOther(t *testing.T) {
	var f Folder
	for i := range MaxRoutes + 100 {
		r := &Request{Route: fmt.Sprint("r", i)}
		r.add(0, "", 0, 10)
		f.Add(r)
	}
	if got := f.Cut(time.Time{}).At(Key{Kind: Route, Name: Other}).Count; got != 100 {
		t.Errorf("(other) has %d requests, want 100", got)
	}
}

func TestPruneKeepsTheSums(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	var f Folder
	for range 200 {
		f.Add(sequentialRequest(random))
	}
	w := f.Cut(time.Time{})
	tree := w.At(Key{Kind: Tree, Name: "r"}).Tree
	before := tree.Size()
	if w.PruneTrees(60); before < 200 || tree.Size() > 60 || tree.Size() < 10 || tree.TreeShare() != tree.Total {
		t.Errorf("%d calls became %d, with shares of %v in %v", before, tree.Size(), tree.TreeShare(), tree.Total)
	}
}

func TestEarlierPartsPastTheCapLoseNoTime(t *testing.T) {
	wide := func(prefix string) *Request {
		r := &Request{Route: "r", Sequential: true}
		r.add(0, "", 0, 1e6)
		for i := range int64(MaxTreeCalls * 3 / 4) {
			r.add(0, fmt.Sprint(prefix, i), 100*i, 100*i+50)
		}
		return r
	}
	var f, aside Folder
	f.Add(wide("a"))
	first := wide("b")
	first.Route, first.Sequential, first.Spans[0].State, first.Until = "", false, Running, 1e6
	aside.Add(first)
	rest := &Request{Route: "r", Continued: true, From: 1e6}
	rest.add(0, "", 0, 2e6)
	f.AddEarlier(rest, aside.Cut(time.Time{}))
	f.Add(rest)
	if tree := f.Cut(time.Time{}).At(Key{Kind: Tree, Name: "r"}).Tree; tree.Total != 3e6 || tree.TreeShare() != tree.Total {
		t.Errorf("shares add up to %v of %v", tree.TreeShare(), tree.Total)
	}
}
