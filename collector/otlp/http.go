package otlp

import (
	"errors"
	"mime"
	"net/http"
	"os"
	"strings"

	"github.com/timetrack/timetrack/tracker/timing"
)

// HTTPPath is where OTLP exporters post traces.
const HTTPPath = "/v1/traces"

// An encoding is one of OTLP's two forms over HTTP. Replies mirror the request's.
type encoding struct {
	decode  decoder
	success func(partialSuccess) []byte
	failure func(code int32, message string) []byte
}

var encodings = map[string]encoding{
	"application/x-protobuf": {decodeProtobuf, partialSuccess.protobuf, protobufStatus},
	"application/json":       {decodeJSON, partialSuccess.json, jsonStatus},
}

var errEncoding = errors.New("the compression must be gzip or none")

// ServeHTTP takes OTLP over HTTP, as protobuf or JSON, with or without gzip.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	contentType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // A malformed one is unknown too.
	form, ok := encodings[contentType]
	if !ok {
		http.Error(w, "the Content-Type must be application/x-protobuf or application/json", http.StatusUnsupportedMediaType)
		return
	}
	result, err := r.exportByHTTP(request, form)
	w.Header().Set("Content-Type", contentType)
	if err == nil {
		w.Write(form.success(result))
		return
	}
	status, code := classify(err)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(status)
	w.Write(form.failure(code, errorText(err)))
}

func (r *Receiver) exportByHTTP(request *http.Request, form encoding) (partialSuccess, error) {
	compression := strings.ToLower(request.Header.Get("Content-Encoding"))
	if compression != "" && compression != "identity" && compression != "gzip" {
		return partialSuccess{}, errEncoding
	}
	if request.ContentLength > maxBodyBytes {
		return partialSuccess{}, errBodyTooLarge
	}
	body, err := readAll(request.Body, maxBodyBytes)
	defer recycle(body)
	if err != nil {
		return partialSuccess{}, err
	}
	return r.exportInTurn(request.Context(), body, compression == "gzip", form.decode)
}

// The codes of google.rpc.Status, which OTLP uses over HTTP too.
const (
	invalidArgument   = 3
	resourceExhausted = 8
	unimplemented     = 12
	unavailable       = 14
)

// classify returns an error's HTTP status and gRPC code. Exporters repeat a batch only after the last pair.
func classify(err error) (status int, code int32) {
	switch {
	case errors.Is(err, timing.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, resourceExhausted
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType, unimplemented
	case errors.Is(err, errMalformed) && !errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, timing.ErrDamaged):
		return http.StatusBadRequest, invalidArgument
	}
	return http.StatusServiceUnavailable, unavailable
}

// errorText is valid UTF-8, as protobuf requires, though an error may quote the request.
func errorText(err error) string { return strings.ToValidUTF8(err.Error(), "?") }
