package otlp_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const queries = 6

// A shape is a kind of simulated traffic. Each trace is a server span over nested functions, the innermost of which
// makes six queries.
type shape struct {
	routes, functions int
	padding           string // Lengthens every name.
}

var (
	usual      = shape{routes: 20, functions: 1}
	deep       = shape{routes: 20, functions: 57}
	manyRoutes = shape{routes: 5000, functions: 1}
	longNames  = shape{routes: 200, functions: 1, padding: strings.Repeat("_long", 30)}
)

func (s shape) spansPerTrace() int { return 1 + s.functions + queries }

func text(pairs ...string) (list []*common.KeyValue) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, &common.KeyValue{Key: pairs[i], Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: pairs[i+1]}}})
	}
	return list
}

// newTrace lists children first, as SDKs send them.
func (s shape) newTrace(random *rand.Rand) (spans []*trace.Span) {
	id := func() []byte { return binary.BigEndian.AppendUint64(nil, random.Uint64()|1) }
	traceID, parentID := append(id(), id()...), id()
	route, start := random.IntN(s.routes), uint64(time.Now().Add(-time.Second).UnixNano())
	end := start
	for i := range queries {
		took, table := uint64(1e6*math.Exp(random.NormFloat64())), fmt.Sprint("table", i, s.padding)
		spans = append(spans, &trace.Span{
			TraceId: traceID, SpanId: id(), ParentSpanId: parentID, Name: "SELECT " + table, Kind: trace.Span_SPAN_KIND_CLIENT,
			StartTimeUnixNano: end, EndTimeUnixNano: end + took,
			Attributes: text("db.system.name", "postgresql", "server.address", "db.internal",
				"db.query.text", "SELECT id, name FROM "+table+" WHERE owner = $1"),
		})
		end += took + 1000
	}
	for level := range s.functions {
		function := &trace.Span{
			TraceId: traceID, SpanId: parentID, ParentSpanId: id(), Name: fmt.Sprint("handler", route, ".", level, s.padding),
			StartTimeUnixNano: start, EndTimeUnixNano: end,
		}
		spans, parentID, start, end = append(spans, function), function.ParentSpanId, start-1000, end+1000
	}
	path := fmt.Sprint("/route", route, s.padding, "/")
	return append(spans, &trace.Span{
		TraceId: traceID, SpanId: parentID, Name: "GET " + path + "{id}", Kind: trace.Span_SPAN_KIND_SERVER,
		StartTimeUnixNano: start, EndTimeUnixNano: end,
		Attributes: text("http.request.method", "GET", "http.route", path+"{id}",
			"url.path", fmt.Sprint(path, random.IntN(1e6)), "url.scheme", "https", "user_agent.original", "Mozilla/5.0"),
	})
}

// newBatches returns the bodies of a load's requests.
func (l load) newBatches(b *testing.B) [][]byte {
	random, batches := rand.New(rand.NewPCG(1, 2)), make([][]byte, l.spans/l.batch)
	deflater := gzip.NewWriter(nil)
	for i := range batches {
		var spans []*trace.Span
		for len(spans) < l.batch {
			spans = append(spans, l.newTrace(random)...)
		}
		origin := text("service.name", "shop", "host.name", fmt.Sprint("pod", i%senders))
		var err error
		if l.form == asJSON {
			batches[i] = encodeJSON(origin, spans)
		} else { // TracesData is encoded as an export request is.
			batches[i], err = proto.Marshal(&trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{
				Resource: &resource.Resource{Attributes: origin}, ScopeSpans: []*trace.ScopeSpans{{Spans: spans}},
			}}})
		}
		if l.form == asGzip && err == nil {
			var deflated bytes.Buffer
			deflater.Reset(&deflated)
			_, _ = deflater.Write(batches[i]) // Close repeats its error.
			err = deflater.Close()
			batches[i] = deflated.Bytes()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	return batches
}

// encodeJSON writes ids in hex, as OTLP asks and protojson does not.
func encodeJSON(origin []*common.KeyValue, spans []*trace.Span) []byte {
	attributes := func(pairs []*common.KeyValue) string {
		list := make([]string, len(pairs))
		for i, pair := range pairs {
			list[i] = `{"key":"` + pair.Key + `","value":{"stringValue":"` + pair.Value.GetStringValue() + `"}}`
		}
		return strings.Join(list, ",")
	}
	list := make([]string, len(spans))
	for i, s := range spans {
		list[i] = fmt.Sprintf(`{"traceId":"%x","spanId":"%x","parentSpanId":"%x","name":"%s","kind":%d,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
			s.TraceId, s.SpanId, s.ParentSpanId, s.Name, s.Kind, s.StartTimeUnixNano, s.EndTimeUnixNano, attributes(s.Attributes))
	}
	return fmt.Appendf(nil, `{"resourceSpans":[{"resource":{"attributes":[%s]},"scopeSpans":[{"spans":[%s]}]}]}`, attributes(origin), strings.Join(list, ","))
}
