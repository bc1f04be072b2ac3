// Package rpc carries calls between the parts of the mail system, as JSON over HTTP.
// A message travels behind the JSON as it is, since base64 in JSON would cost far more than storing it.
// Each call is timed as a backend operation by the caller, and as a route by the server.
package rpc

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

const maxRequestBytes = 32 << 20

// These errors keep their identity across a call. Any other is the server's failure.
var (
	ErrNotFound = errors.New("not found")
	ErrRefused  = errors.New("refused")
)

// Refuse returns an [ErrRefused] whose text is fit to show to the user.
func Refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == ErrRefused }

// Status is the HTTP status that stands for an error.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, ErrRefused):
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}

// End ends a span, as failed unless the error is the user's own: a wrong password should raise no alert.
// Defer it. A span notices a panic by itself only when its own End is what is deferred.
func End(span tracker.Span, err *error) {
	if thrown := recover(); thrown != nil {
		span.EndAs(timing.Panicked)
		panic(thrown)
	}
	if *err == nil || Status(*err) != http.StatusInternalServerError {
		span.End()
	} else {
		span.EndErr(err)
	}
}

// None is the request or reply of an operation that has none.
type None struct{}

// A Carrier is a value with bytes that follow its JSON.
type Carrier interface{ Payload() *[]byte }

// Marshal encodes a value, which is a pointer if it is a [Carrier].
func Marshal(value any) ([]byte, error) {
	raw, err := json.Marshal(value)
	raw = append(raw, '\n')
	if carrier, ok := value.(Carrier); ok {
		raw = append(raw, *carrier.Payload()...)
	}
	return raw, err
}

// Unmarshal undoes [Marshal]. A payload shares its memory with raw.
func Unmarshal(raw []byte, value any) error {
	if carrier, ok := value.(Carrier); ok {
		raw, *carrier.Payload(), _ = bytes.Cut(raw, []byte("\n"))
	}
	return json.Unmarshal(raw, value)
}

// readAll trusts the announced size only as far as a request may go.
func readAll(r io.Reader, size int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), maxRequestBytes)+bytes.MinRead))
	_, err := buffer.ReadFrom(r)
	return buffer.Bytes(), err
}

// Handle serves one operation.
func Handle[Request, Reply any](mux *http.ServeMux, operation string, serve func(context.Context, Request) (Reply, error)) {
	contentType := "application/json"
	if _, ok := any(new(Reply)).(Carrier); ok {
		contentType = "application/octet-stream"
	}
	mux.HandleFunc("POST /"+operation, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		raw, err := readAll(http.MaxBytesReader(w, r.Body, maxRequestBytes), r.ContentLength)
		if err == nil {
			err = Unmarshal(raw, &request)
		}
		if err != nil {
			http.Error(w, "unreadable request: "+err.Error(), http.StatusUnprocessableEntity)
			return
		}
		reply, err := serve(r.Context(), request)
		if err == nil {
			raw, err = Marshal(&reply)
		}
		if err != nil {
			http.Error(w, err.Error(), Status(err))
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(raw)))
		w.Write(raw)
	})
}

// Guard admits only callers that hold the system's key.
func Guard(key string, next http.Handler) http.Handler {
	want := []byte("Bearer " + key)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1 {
			http.Error(w, "wrong key: every part needs a copy of the same key file", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A Peer is another part of the system.
type Peer struct {
	Name    string // The service that it reports as, and so the backend's name.
	Address string
	Key     string
}

// Transport is shared by every call between parts. It never goes through a proxy.
var Transport = tracker.Transport(&http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true})

// Call runs an operation on a peer. Its span covers the encoding and the whole reply, and stands for the
// HTTP request inside it, so no client needs a timer of its own.
func Call[Reply any](ctx context.Context, peer Peer, operation string, request any) (reply Reply, err error) {
	ctx, span := tracker.Backend(ctx, peer.Name, operation)
	defer End(span, &err)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	response, err := Stream(ctx, peer, operation, request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	raw, err := readAll(response.Body, response.ContentLength)
	if err == nil {
		err = Unmarshal(raw, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%s.%s: %w", peer.Name, operation, err)
	}
	return reply, nil
}

// Stream runs an operation with no time limit, and returns the reply unread.
func Stream(ctx context.Context, peer Peer, operation string, request any) (*http.Response, error) {
	body, err := Marshal(request)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+peer.Address+"/"+operation, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+peer.Key)
	response, err := Transport.RoundTrip(r)
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", peer.Name, operation, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	raw, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // The status is enough without the text.
	text := strings.TrimSpace(string(raw))
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, ErrNotFound
	case http.StatusUnprocessableEntity:
		return nil, refusal(text)
	}
	return nil, fmt.Errorf("%s.%s: %s: %s", peer.Name, operation, response.Status, text)
}
