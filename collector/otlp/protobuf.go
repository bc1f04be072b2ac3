package otlp

import (
	"errors"
	"strconv"

	"github.com/VictoriaMetrics/easyproto"

	"github.com/timetrack/timetrack/tracker/naming/semconv"
)

// The field numbers here are those of opentelemetry/proto/trace/v1/trace.proto and common.proto.

const lengthDelimited = 2 // The wire type of strings and messages.

var errWireType = errors.New("a field has the wrong wire type")

// eachMessage calls visit with every embedded message under one field number.
func eachMessage(data []byte, number uint32, visit func([]byte) error) (err error) {
	var field easyproto.FieldContext
	for len(data) > 0 && err == nil {
		if data, err = field.NextField(data); err == nil && field.FieldNum == number {
			message, ok := field.MessageData()
			if !ok {
				return errWireType
			}
			err = visit(message)
		}
	}
	return err
}

// decodeProtobuf reads an ExportTraceServiceRequest.
func decodeProtobuf(request []byte, b *batch) error {
	return eachMessage(request, 1, func(resourceSpans []byte) error {
		var r resource
		err := eachMessage(resourceSpans, 1, func(attributes []byte) error {
			return eachMessage(attributes, 1, func(pair []byte) error {
				key, value, err := splitAttribute(pair)
				r.set(key, valueText(value))
				return err
			})
		})
		if err == nil {
			err = b.beginResource(&r)
		}
		if err != nil {
			return err
		}
		return eachMessage(resourceSpans, 2, func(scopeSpans []byte) error {
			return eachMessage(scopeSpans, 2, b.decodeSpan)
		})
	})
}

func (b *batch) decodeSpan(data []byte) (err error) {
	var field easyproto.FieldContext
	raw := &b.raw
	for len(data) > 0 {
		if data, err = field.NextField(data); err != nil {
			return err
		}
		ok := true
		var message []byte
		switch field.FieldNum {
		case 1:
			raw.trace, ok = field.Bytes()
		case 2:
			raw.id, ok = field.Bytes()
		case 3:
			raw.traceState, ok = field.String()
		case 4:
			raw.parent, ok = field.Bytes()
		case 5:
			raw.name, ok = field.String()
		case 6:
			raw.kind, ok = field.Uint64()
		case 7:
			raw.start, ok = field.Fixed64()
		case 8:
			raw.end, ok = field.Fixed64()
		case 9:
			if message, ok = field.MessageData(); ok {
				err = b.decodeAttribute(message)
			}
		case 15:
			if message, ok = field.MessageData(); ok {
				err = raw.decodeStatus(message)
			}
		case 16:
			raw.flags, ok = field.Fixed32()
		}
		if !ok {
			return errWireType
		}
		if err != nil {
			return err
		}
	}
	b.addSpan()
	return nil
}

func (b *batch) decodeAttribute(pair []byte) error {
	key, value, err := splitAttribute(pair)
	if field := semconv.FieldOf(key); field != semconv.Unused || b.wantsAttribute(key) {
		b.setAttribute(field, key, valueText(value))
	}
	return err
}

// splitAttribute reads a KeyValue, and leaves its AnyValue encoded.
func splitAttribute(pair []byte) (key string, value []byte, err error) {
	// Encoders write the key and then the value, and most pairs are short enough for lengths of one byte.
	if len(pair) >= 4 && len(pair) < 0x80 && pair[0] == 1<<3|lengthDelimited {
		if end := 2 + int(pair[1]); end+2 <= len(pair) && pair[end] == 2<<3|lengthDelimited && end+2+int(pair[end+1]) == len(pair) {
			return view(pair[2:end]), pair[end+2:], nil
		}
	}
	var field easyproto.FieldContext
	for len(pair) > 0 && err == nil {
		if pair, err = field.NextField(pair); field.FieldNum == 1 {
			key, _ = field.String()
		} else if field.FieldNum == 2 {
			value, _ = field.MessageData()
		}
	}
	return key, value, err
}

// valueText returns an AnyValue as text. Lists, maps and bytes take no part in names, and are empty.
func valueText(value []byte) (text string) {
	if len(value) >= 2 && value[0] == 1<<3|lengthDelimited && value[1] < 0x80 && 2+int(value[1]) == len(value) {
		return view(value[2:])
	}
	var field easyproto.FieldContext
	if _, err := field.NextField(value); err != nil {
		return ""
	}
	switch field.FieldNum {
	case 1:
		text, _ = field.String()
	case 2:
		truth, _ := field.Bool()
		text = strconv.FormatBool(truth)
	case 3:
		number, _ := field.Int64()
		text = strconv.FormatInt(number, 10)
	case 4:
		number, _ := field.Double()
		text = strconv.FormatFloat(number, 'g', -1, 64)
	}
	return text
}

func (raw *rawSpan) decodeStatus(status []byte) (err error) {
	var field easyproto.FieldContext
	for len(status) > 0 && err == nil {
		if status, err = field.NextField(status); field.FieldNum == 2 {
			raw.message, _ = field.String()
		} else if field.FieldNum == 3 {
			code, _ := field.Uint64()
			raw.failed = code == statusError
		}
	}
	return err
}

// protobuf encodes an ExportTraceServiceResponse.
func (p partialSuccess) protobuf() []byte {
	if p.message == "" {
		return nil
	}
	var m easyproto.Marshaler
	partial := m.MessageMarshaler().AppendMessage(1)
	partial.AppendInt64(1, p.rejected)
	partial.AppendString(2, p.message)
	return m.Marshal(nil)
}

// protobufStatus encodes a google.rpc.Status.
func protobufStatus(code int32, message string) []byte {
	var m easyproto.Marshaler
	status := m.MessageMarshaler()
	status.AppendInt32(1, code)
	status.AppendString(2, message)
	return m.Marshal(nil)
}
