package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

type object = map[string]any

var began = time.Now().Add(-time.Minute)

// newSpan describes a span in OTLP's JSON. Times are in milliseconds, and attributes alternate with their values.
func newSpan(trace, id, parent, kind int, name string, start, end int, attributes ...any) object {
	at := func(ms int) string { return fmt.Sprint(began.UnixNano() + int64(ms)*1e6) }
	s := object{
		"traceId": fmt.Sprintf("%032X", trace), "spanId": fmt.Sprintf("%016x", id), "kind": kind, "name": name,
		"startTimeUnixNano": at(start), "endTimeUnixNano": at(end), "attributes": attributeList(attributes...),
	}
	if parent != 0 {
		s["parentSpanId"] = fmt.Sprintf("%016x", parent)
	}
	return s
}

func attributeList(pairs ...any) (list []object) {
	for i := 0; i < len(pairs); i += 2 {
		value := object{"stringValue": pairs[i+1]}
		if number, ok := pairs[i+1].(int); ok {
			value = object{"intValue": number}
		}
		list = append(list, object{"key": pairs[i], "value": value})
	}
	return list
}

func exportOf(spans ...object) []byte {
	return marshal(object{"resourceSpans": []object{{
		"resource":   object{"attributes": attributeList("service.name", "shop", "host.name", "pod-1")},
		"scopeSpans": []object{{"spans": spans}},
	}}})
}

type rig struct {
	*testing.T
	*Receiver
	store *store.Store
	dir   string
}

func newRig(t *testing.T, options Options) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	r.open(options)
	t.Cleanup(func() { r.store.Close() })
	return r
}

func (r *rig) open(options Options) {
	var err error
	if r.store, err = store.Open(r.dir, store.Options{}); err != nil {
		r.Fatal(err)
	}
	r.Receiver = New(options, r.store)
}

func (r *rig) post(body []byte, headers ...string) *httptest.ResponseRecorder {
	w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, HTTPPath, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	r.ServeHTTP(w, request)
	return w
}

func (r *rig) send(spans ...object) {
	r.Helper()
	if w := r.post(exportOf(spans...)); w.Code != http.StatusOK || w.Body.String() != "{}" {
		r.Fatalf("got %d %s", w.Code, w.Body)
	}
}

func (r *rig) storeDue(after time.Duration) {
	if err := r.storeTrees(r.Context(), time.Now().Add(after)); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) scope() query.Scope { return query.Scope{From: began.Add(-time.Hour), To: time.Now()} }

func (r *rig) stored() *timing.Window {
	totals, err := query.New(r.store).Totals(r.Context(), query.Select{Scope: r.scope()})
	if err != nil {
		r.Fatal(err)
	}
	w := new(timing.Window)
	for _, row := range totals.Rows {
		w.At(row.Key).Merge(row.Series)
		w.Sampling = max(w.Sampling, row.Sampling)
	}
	return w
}

func (r *rig) tree(route string) map[string]string {
	calls := map[string]string{}
	for path := range r.stored().At(timing.Key{Kind: timing.Tree, Name: route}).Tree.Walk() {
		var name string
		for _, call := range path[1:] {
			name += "/" + call.Label()
		}
		call := path[len(path)-1]
		calls[name] = fmt.Sprint(call.Calls, call.Total.Duration(), call.Self.Duration(), call.Share.Duration())
	}
	return calls
}

func checkout(trace int) []object {
	return []object{
		newSpan(trace, 1, 99, kindServer, "POST", 0, 100, "http.request.method", "POST", "http.route", "/cart/:id"),
		newSpan(trace, 2, 1, 1, "price", 10, 70),
		newSpan(trace, 3, 2, kindClient, "query", 20, 60, "db.system", "mssql", "db.statement", "SELECT * FROM item WHERE id = 7"),
		newSpan(trace, 4, 2, kindClient, "GET", 40, 60, "http.method", "GET", "http.url", "https://ann:pw@tax.example/rate/123?key=x"),
	}
}

var checkoutTree = map[string]string{
	"":       "1 100ms 40ms 40ms",
	"/price": "1 60ms 20ms 20ms",
	"/price/microsoft.sql_server: SELECT * FROM item WHERE id = ?": "1 40ms 40ms 30ms",
	"/price/tax.example: GET /rate/{id}":                           "1 20ms 20ms 10ms",
}

func TestTreeIsTheSameInAnyPieces(t *testing.T) {
	r := newRig(t, Options{})
	const traces = 12
	for seed := range traces {
		spans, random := checkout(seed+1), rand.New(rand.NewPCG(uint64(seed), 1))
		spans[0]["attributes"] = attributeList("http.route", fmt.Sprint("/", seed))
		random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		for len(spans) > 0 {
			n := 1 + random.IntN(len(spans))
			r.send(spans[:n]...)
			spans = spans[n:]
		}
	}
	r.Flush(t.Context())
	for seed := range traces {
		if got := r.tree(fmt.Sprint("/", seed)); !reflect.DeepEqual(got, checkoutTree) {
			t.Errorf("seed %d gave %v", seed, got)
		}
	}
}

func TestSlowParentAndLateChild(t *testing.T) {
	r, spans := newRig(t, Options{}), checkout(1)
	r.send(spans[1:]...)
	r.storeDue(time.Minute)
	r.send(spans[0])
	r.storeDue(settleAfter)
	if got := r.tree("POST /cart/:id"); !reflect.DeepEqual(got, checkoutTree) {
		t.Errorf("got %v", got)
	}
	r.send(newSpan(1, 5, 2, 1, "audit", 110, 115))
	r.Flush(t.Context())
	if got := r.tree("POST /cart/:id"); got["/price/audit"] != "1 5ms 5ms 0s" || got["/price"] != checkoutTree["/price"] || got[""] != checkoutTree[""] {
		t.Errorf("got %v", got)
	}
	if r.traces.bytes != 0 || slices.ContainsFunc(r.traces.traces, func(t *trace) bool { return t != nil }) {
		t.Errorf("%d bytes still wait", r.traces.bytes)
	}
}

func TestCountsStayExactPastTheCap(t *testing.T) {
	const traces, limit = 500, 20000
	r := newRig(t, Options{WaitingBytes: limit})
	var children, roots []object
	for i := range traces {
		spans := checkout(i + 1)
		children, roots = append(children, spans[1:]...), append(roots, spans[0])
	}
	if r.send(children...); r.traces.bytes > limit {
		t.Errorf("%d bytes wait", r.traces.bytes)
	}
	r.send(roots...)
	r.Flush(t.Context())
	w := r.stored()
	for _, key := range []timing.Key{
		{Kind: timing.Route, Name: "POST /cart/:id"},
		{Kind: timing.Function, Name: "price"},
		{Kind: timing.Backend, Name: "tax.example", Detail: "GET /rate/{id}"},
	} {
		if got := w.At(key).Count; got != traces {
			t.Errorf("%v counts %d", key, got)
		}
	}
	if w.At(timing.Key{Kind: timing.Loss, Name: lossOrphan}).Count == 0 || w.Sampling != timing.AsReceived {
		t.Errorf("no orphans are reported, or the sampling is %v", w.Sampling)
	}
}

func TestResentBatchCountsOnceAcrossARestart(t *testing.T) {
	r := newRig(t, Options{})
	r.send(checkout(1)...)
	r.send(checkout(1)...)
	r.Flush(t.Context())
	if err := r.store.Close(); err != nil {
		t.Fatal(err)
	}
	r.open(Options{})
	r.send(checkout(1)...)
	r.Flush(t.Context())
	if got := r.stored().At(timing.Key{Kind: timing.Route, Name: "POST /cart/:id"}).Count; got != 1 || r.tree("POST /cart/:id")[""] != checkoutTree[""] {
		t.Errorf("the request counts %d times, with tree %v", got, r.tree("POST /cart/:id"))
	}
}

func TestNestedServerSpansCountOnce(t *testing.T) {
	r := newRig(t, Options{})
	r.send(
		newSpan(1, 1, 0, kindServer, "GET", 0, 10, "http.method", "GET", "http.target", "/users/ann"),
		newSpan(1, 2, 1, kindServer, "GET", 1, 9, "http.method", "GET", "http.route", "/users/:name"),
		newSpan(1, 3, 2, 1, "render", 2, 6),
	)
	r.Flush(t.Context())
	want := map[string]string{"": "1 10ms 6ms 6ms", "/render": "1 4ms 4ms 4ms"}
	if got := r.tree("GET /users/:name"); !reflect.DeepEqual(got, want) || r.stored().At(timing.Key{Kind: timing.Route, Name: "GET /users/ann"}).Count > 0 {
		t.Errorf("got %v", got)
	}
}

func TestSampling(t *testing.T) {
	for name, test := range map[string]struct {
		configured Sampling
		traceState string
		want       timing.Sampling
		count      uint64
	}{
		"unknown":    {want: timing.AsReceived, count: 300},
		"stated":     {traceState: "a=b,ot=rv:1;th:c", want: timing.Scaled, count: 1200},
		"configured": {configured: Sampling{Rate: 0.3}, want: timing.Scaled, count: 1000},
		"tail":       {configured: Sampling{Tail: true}, traceState: "ot=th:c", want: timing.TailSampled, count: 300},
	} {
		r := newRig(t, Options{Sampling: map[string]Sampling{"shop": test.configured}})
		var spans []object
		for i := range 300 {
			spans = append(spans, newSpan(i+1, 1, 0, kindConsumer, "process orders", 0, 5))
			spans[i]["traceState"] = test.traceState
		}
		r.send(spans...)
		r.Flush(t.Context())
		w := r.stored()
		got, inTree := w.At(timing.Key{Kind: timing.Route, Name: "process orders"}).Count, w.At(timing.Key{Kind: timing.Tree, Name: "process orders"}).Tree.Calls
		if w.Sampling != test.want || got < test.count*98/100 || got > test.count*102/100 || inTree != got {
			t.Errorf("%s: %d requests, %d in the tree, %v", name, got, inTree, w.Sampling)
		}
	}
}

func TestFaultySpansHarmNoOthers(t *testing.T) {
	r := newRig(t, Options{})
	good, backwards, noStart := newSpan(1, 1, 0, kindServer, "r", 0, 5), newSpan(2, 1, 0, kindServer, "r", 5, 0), newSpan(3, 1, 0, kindServer, "r", 0, 5)
	future, badID := newSpan(4, 1, 0, kindServer, "r", 9e7, 9e7+5), newSpan(5, 1, 0, kindServer, "r", 0, 5)
	noStart["startTimeUnixNano"], badID["traceId"] = 0, "abc"
	good["traceId"], good["kind"] = "AQIDBAUGBwgJCgsMDQ4PEA==", "SPAN_KIND_SERVER"
	circle := []object{newSpan(6, 1, 2, 1, "a", 0, 5), newSpan(6, 2, 1, 1, "b", 0, 5)}
	reply := r.post(exportOf(append(circle, good, backwards, noStart, future, badID)...))
	if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), `"rejectedSpans":"1"`) {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
	r.Flush(t.Context())
	w := r.stored()
	if route := w.At(timing.Key{Kind: timing.Route, Name: "r"}); route.Count != 4 || route.Untimed != 2 || route.Min != 5e6 || route.Max != 5e6 {
		t.Errorf("the route has %+v", route.Stats)
	}
	for reason, want := range map[string]uint64{lossBadID: 1, lossDuration: 2, lossFuture: 1, lossOrphan: 2} {
		if got := w.At(timing.Key{Kind: timing.Loss, Name: reason}).Count; got != want {
			t.Errorf("%s: %d, want %d", reason, got, want)
		}
	}
}

func TestExamplesKeepOnlyWhatWasAskedFor(t *testing.T) {
	for _, options := range []Options{{}, {ErrorText: true, Attributes: []string{"tenant", "url.full"}}} {
		r := newRig(t, options)
		s := newSpan(0xab, 1, 0, kindServer, "r", 0, 5, "http.route", "/r", "tenant", "acme", "user", "ann", "url.full", "http://h/r/123?token=x")
		s["status"] = object{"code": statusError, "message": "no such mail"}
		r.send(s)
		r.Flush(t.Context())
		examples, err := query.New(r.store).Examples(t.Context(), r.scope(), "/r")
		if err != nil || len(examples) == 0 {
			t.Fatalf("%d examples, %v", len(examples), err)
		}
		want := fmt.Sprintf("%032x  []", 0xab)
		if options.ErrorText {
			want = fmt.Sprintf("%032x no such mail [{tenant acme} {url.full h/r/{id}}]", 0xab)
		}
		if got := fmt.Sprintf("%s %s %v", examples[0].TraceID, examples[0].Error, examples[0].Attributes); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func TestRepliesFollowTheSpec(t *testing.T) {
	r := newRig(t, Options{})
	const protobuf = "application/x-protobuf"
	for name, test := range map[string]struct {
		body    []byte
		headers []string
		want    int
	}{
		"gzip":           {gzipped(exportOf(checkout(1)...)), []string{"Content-Encoding", "gzip"}, 200},
		"empty protobuf": {nil, []string{"Content-Type", protobuf}, 200},
		"bad JSON":       {[]byte(`{"resourceSpans":[{`), nil, 400},
		"bad protobuf":   {[]byte{0x0a, 0x7f, 1}, []string{"Content-Type", protobuf}, 400},
		"bad gzip":       {[]byte("plain"), []string{"Content-Encoding", "gzip"}, 400},
		"gzip bomb":      {gzipped(make([]byte, maxBodyBytes+1)), []string{"Content-Encoding", "gzip"}, 413},
		"JSON bomb":      {[]byte(`{"other":` + strings.Repeat("[", 1<<20)), nil, 400},
		"JSON and more":  {[]byte(`{} {}`), nil, 400},
		"other encoding": {nil, []string{"Content-Encoding", "br"}, 415},
	} {
		w := r.post(test.body, test.headers...)
		isProtobuf := w.Header().Get("Content-Type") == protobuf
		if w.Code != test.want || isProtobuf != strings.Contains(name, "protobuf") || !isProtobuf && !json.Valid(w.Body.Bytes()) {
			t.Errorf("%s: got %d %v %q", name, w.Code, w.Header(), w.Body)
		}
	}
	r.store.Close()
	if w := r.post(exportOf(checkout(2)...)); w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" {
		t.Errorf("with no store, got %d", w.Code)
	}
}

func TestTraceStaysWholeAmongManyServices(t *testing.T) {
	r, spans := newRig(t, Options{}), checkout(1)
	r.send(spans[1:]...)
	remembered := map[*service]bool{}
	for i := range 3 * maxServices {
		remembered[r.services.get(timing.Source{Service: fmt.Sprint(i)}, time.Now())] = true
	}
	r.send(spans[0])
	r.Flush(t.Context())
	if got := r.tree("POST /cart/:id"); !reflect.DeepEqual(got, checkoutTree) || len(remembered) > maxServices+1 {
		t.Errorf("with %d services in memory, got %v", len(remembered), got)
	}
	if remembered[r.services.get(timing.Source{Service: "new"}, time.Now().Add(2*idleService))] {
		t.Error("idle services keep their places")
	}
}

func TestThreeNestedServerSpans(t *testing.T) {
	r := newRig(t, Options{})
	r.send(
		newSpan(1, 1, 0, kindServer, "GET", 0, 10, "http.method", "GET", "http.target", "/users/ann"),
		newSpan(1, 2, 1, kindServer, "GET", 1, 9, "http.method", "GET", "http.target", "/users/ann"),
		newSpan(1, 3, 2, kindServer, "GET", 2, 8, "http.method", "GET", "http.route", "/users/:name"),
	)
	if w := r.stored(); w.At(timing.Key{Kind: timing.Route, Name: "GET /users/:name"}).Count != 1 {
		t.Errorf("got %v", w.Keys())
	}
}

func TestTreesLargerThanAPushAreAllStored(t *testing.T) {
	const routes, calls = 150, 120
	r, long := newRig(t, Options{}), strings.Repeat("x", 240)
	for route := range routes {
		spans := []object{newSpan(route+1, 1, 0, kindServer, "GET", 0, 1000, "http.route", fmt.Sprint("/", route))}
		for i := range calls {
			spans = append(spans, newSpan(route+1, i+2, 1, 1, fmt.Sprint(i, long), i, i+1))
		}
		r.send(spans...)
	}
	r.Flush(t.Context())
	w := r.stored()
	for route := range routes {
		name := fmt.Sprint("/", route)
		examples, err := query.New(r.store).Examples(t.Context(), r.scope(), name)
		if size := w.At(timing.Key{Kind: timing.Tree, Name: name}).Tree.Size(); size != 1+calls || len(examples) == 0 {
			t.Fatalf("%s has %d calls and %d examples: %v", name, size, len(examples), err)
		}
	}
}

func TestTreesOutlastAStoreThatIsUnavailable(t *testing.T) {
	r := newRig(t, Options{})
	r.send(checkout(1)...)
	if err := errors.Join(r.store.Close(), r.storeTrees(t.Context(), time.Now().Add(settleAfter))); !errors.Is(err, store.ErrUnavailable) {
		t.Fatal(err)
	}
	first := r.Receiver
	r.open(Options{})
	first.store = r.store
	first.Flush(t.Context())
	if got := r.tree("POST /cart/:id"); !reflect.DeepEqual(got, checkoutTree) {
		t.Errorf("got %v", got)
	}
}

func TestJSONInAnyOrderAndSpelling(t *testing.T) {
	r := newRig(t, Options{})
	body := fmt.Sprintf(`{"new": {"a": [1, {}]}, "resourceSpans": [null, {
		"scopeSpans": [{"spans": [{
			"attributes": [{"value": {"stringValue": "\/caf\u00e9"}, "k\u0065y": "http.route"}, {"key": "a", "value": {"arrayValue": {}}},
				{"key": "http.status_code", "value": {"intValue": 503 }}],
			"kind": 2 , "status": null, "parentSpanId": null, "events": [], "traceId": "%032x", "spanId": "%016x",
			"startTimeUnixNano": %d, "endTimeUnixNano": "%d"}]}],
		"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "late"}}]}}]}
	`, 1, 1, began.UnixNano(), began.UnixNano()+5)
	reply, w := r.post([]byte(body)), r.stored()
	if route := w.At(timing.Key{Kind: timing.Route, Name: "/café"}); route.Errors != 1 || route.Max != 5 || r.store.Cumulative()[0].Service != "late" {
		t.Errorf("got %d %s, and %v with %+v", reply.Code, reply.Body, w.Keys(), route.Stats)
	}
}

func (r *rig) call(ctx context.Context, body []byte, encoding string) (code string) {
	w, request := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, GRPCPath, bytes.NewReader(body))
	request.ProtoMajor, request.Header = 2, http.Header{"Content-Type": {grpcContentType}, "Grpc-Encoding": {encoding}}
	r.ServeGRPC(w, request)
	return cmp.Or(w.Result().Trailer.Get("Grpc-Status"), w.Header().Get("Grpc-Status"))
}

func prefixed(isCompressed byte, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{isCompressed}, uint32(len(message))), message...)
}

func TestGRPCCodes(t *testing.T) {
	r := newRig(t, Options{})
	for name, test := range map[string]struct {
		body           []byte
		encoding, want string
	}{
		"empty message":  {prefixed(0, nil), "", "0"},
		"gzip":           {prefixed(1, gzipped(nil)), "gzip", "0"},
		"gzip left out":  {prefixed(0, nil), "gzip", "0"},
		"no message":     {nil, "", "3"},
		"cut short":      {prefixed(0, []byte{0x10, 1, 0x10, 1})[:7], "", "3"},
		"two messages":   {append(prefixed(0, nil), prefixed(0, nil)...), "", "3"},
		"gzip bomb":      {prefixed(1, gzipped(make([]byte, maxBodyBytes+1))), "gzip", "8"},
		"other encoding": {prefixed(1, nil), "zstd", "12"},
	} {
		if got := r.call(t.Context(), test.body, test.encoding); got != test.want {
			t.Errorf("%s: got code %q", name, got)
		}
	}
	if !r.room.TryAcquire(int64(2*runtime.GOMAXPROCS(0)) * maxBodyBytes) {
		t.Fatal("not all room was given back")
	}
	impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if got := r.call(impatient, prefixed(1, gzipped(nil)), "gzip"); got != "14" {
		t.Errorf("with no room, got code %q", got)
	}
}
