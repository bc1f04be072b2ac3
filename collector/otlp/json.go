package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unsafe"

	"github.com/go-faster/jx"

	"github.com/timetrack/timetrack/tracker/naming/semconv"
)

// A jsonReader walks a request once, and builds nothing of its own. After the first error it reads only zeros.
// Its strings point into the request, like those of the protobuf decoder. Only one with escapes is a copy.
type jsonReader struct {
	*jx.Decoder
	err error
	ids [3][16]byte // Of the span that is being read.
}

func (r *jsonReader) check(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err == nil
}

// hasValue passes over a null, which in protobuf's JSON is the same as no field.
func (r *jsonReader) hasValue() bool {
	if r.err == nil && r.Next() == jx.Null {
		r.check(r.Null())
		return false
	}
	return r.err == nil
}

// fields yields the keys of an object. The loop must read or skip each value.
func (r *jsonReader) fields(yield func(string) bool) {
	if !r.hasValue() {
		return
	}
	if object, err := r.ObjIter(); r.check(err) {
		for r.err == nil && object.Next() && yield(view(object.Key())) {
		}
		r.check(object.Err())
	}
}

// items yields once for each item of a list. The loop must read it.
func (r *jsonReader) items(yield func() bool) {
	if !r.hasValue() {
		return
	}
	if list, err := r.ArrIter(); r.check(err) {
		for r.err == nil && list.Next() && yield() {
		}
		r.check(list.Err())
	}
}

// itemsOf is items for the list under one key of an object.
func (r *jsonReader) itemsOf(key string, read func()) {
	for field := range r.fields {
		if field != key {
			r.skip()
			continue
		}
		for range r.items {
			read()
		}
	}
}

func (r *jsonReader) skip() { r.check(r.Skip()) }

// text reads a string, or a number or truth value as it is written.
func (r *jsonReader) text() string {
	var raw []byte
	var err error
	switch r.Next() {
	case jx.String:
		raw, err = r.StrBytes()
	case jx.Number, jx.Bool:
		raw, err = r.Raw()
	case jx.Null:
		err = r.Null()
	default:
		err = errors.New("a string or a number is missing")
	}
	r.check(err)
	return view(raw)
}

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

var enumValues = map[string]uint64{
	"SPAN_KIND_UNSPECIFIED": 0, "SPAN_KIND_INTERNAL": 1, "SPAN_KIND_SERVER": kindServer, "SPAN_KIND_CLIENT": kindClient,
	"SPAN_KIND_PRODUCER": kindProducer, "SPAN_KIND_CONSUMER": kindConsumer,
	"STATUS_CODE_UNSET": 0, "STATUS_CODE_OK": 1, "STATUS_CODE_ERROR": statusError, "": 0,
}

// number reads an integer, with or without quotes, or the name of an enum's value.
func (r *jsonReader) number() uint64 {
	text := r.text()
	if value, err := strconv.ParseUint(text, 10, 64); err == nil {
		return value
	}
	if value, ok := enumValues[text]; ok {
		return value
	}
	if value, err := strconv.ParseFloat(text, 64); err == nil && value < 1<<63 {
		return uint64(max(value, 0))
	}
	r.check(fmt.Errorf("%.40q is not a number", text))
	return 0
}

// id fills into, and returns it. OTLP says hex, but stock protobuf encoders write base64, which has another length.
func (r *jsonReader) id(into []byte) []byte {
	text, decode := r.text(), base64.StdEncoding.AppendDecode
	if len(text) == hex.EncodedLen(len(into)) {
		decode = hex.AppendDecode
	}
	id, err := decode(into[:0], unsafe.Slice(unsafe.StringData(text), len(text)))
	if err != nil {
		return into[:1] // Of no valid size.
	}
	return id
}

// attribute reads a KeyValue. Lists, maps and bytes take no part in names, and are empty.
func (r *jsonReader) attribute() (key, value string) {
	for field := range r.fields {
		switch field {
		case "key":
			key = r.text()
		case "value":
			for kind := range r.fields {
				switch kind {
				case "stringValue", "intValue", "doubleValue", "boolValue":
					value = cmp.Or(r.text(), value)
				default:
					r.skip()
				}
			}
		default:
			r.skip()
		}
	}
	return key, value
}

// decodeJSON reads an ExportTraceServiceRequest.
func decodeJSON(request []byte, b *batch) error {
	r := &jsonReader{Decoder: jx.DecodeBytes(request)}
	r.itemsOf("resourceSpans", func() { r.resourceSpans(b) })
	if r.err == nil && !errors.Is(r.Skip(), io.EOF) {
		return errors.New("something follows the request")
	}
	return r.err
}

func (r *jsonReader) resourceSpans(b *batch) {
	var from resource
	var hasResource bool
	var early []byte // Spans that come before their resource are read after it.
	for field := range r.fields {
		switch {
		case field == "resource":
			hasResource = true
			r.itemsOf("attributes", func() { from.set(r.attribute()) })
		case field != "scopeSpans":
			r.skip()
		case hasResource:
			r.scopeSpans(b, &from)
		default:
			var err error
			early, err = r.Raw()
			r.check(err)
		}
	}
	if early != nil && r.err == nil {
		again := &jsonReader{Decoder: jx.DecodeBytes(early)}
		again.scopeSpans(b, &from)
		r.check(again.err)
	}
}

func (r *jsonReader) scopeSpans(b *batch, from *resource) {
	r.check(b.beginResource(from))
	for range r.items {
		r.itemsOf("spans", func() { r.span(b) })
	}
}

func (r *jsonReader) span(b *batch) {
	raw := &b.raw
	for field := range r.fields {
		switch field {
		case "traceId":
			raw.trace = r.id(r.ids[0][:16])
		case "spanId":
			raw.id = r.id(r.ids[1][:8])
		case "parentSpanId":
			raw.parent = r.id(r.ids[2][:8])
		case "traceState":
			raw.traceState = r.text()
		case "name":
			raw.name = r.text()
		case "kind":
			raw.kind = r.number()
		case "flags":
			raw.flags = uint32(r.number())
		case "startTimeUnixNano":
			raw.start = r.number()
		case "endTimeUnixNano":
			raw.end = r.number()
		case "attributes":
			for range r.items {
				key, value := r.attribute()
				b.setAttribute(semconv.FieldOf(key), key, value)
			}
		case "status":
			r.status(raw)
		default:
			r.skip()
		}
	}
	b.addSpan()
}

func (r *jsonReader) status(raw *rawSpan) {
	for field := range r.fields {
		switch field {
		case "code":
			raw.failed = r.number() == statusError
		case "message":
			raw.message = r.text()
		default:
			r.skip()
		}
	}
}

// json encodes an ExportTraceServiceResponse.
func (p partialSuccess) json() []byte {
	if p.message == "" {
		return []byte("{}")
	}
	return marshal(map[string]any{"partialSuccess": map[string]string{
		"rejectedSpans": strconv.FormatInt(p.rejected, 10), "errorMessage": p.message,
	}})
}

// jsonStatus encodes a google.rpc.Status.
func jsonStatus(code int32, message string) []byte {
	return marshal(map[string]any{"code": code, "message": message})
}

func marshal(value map[string]any) []byte {
	data, _ := json.Marshal(value) // Strings and numbers always encode.
	return data
}
