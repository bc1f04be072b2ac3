package collector

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// HandlePushes mounts the endpoint that trackers push to. It answers 204 once a push is durable.
// A sender should repeat a push after 408, 429 or 503, and never after 400, 413 or 415.
func (s *Server) HandlePushes(into *store.Store) {
	s.Handle(Write, "POST "+timing.PushPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := idleBodies.Get().(*[]byte)
		defer idleBodies.Put(body)
		push, why := readPush(w, r, body)
		if why == nil {
			why = storeRefusal(into.Push(r.Context(), push))
			push.Release()
		}
		if why != nil {
			s.refuse(w, r, why)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))
}

var idleBodies = sync.Pool{New: func() any { return new([]byte) }}

var pushTooLarge = &refusal{
	http.StatusRequestEntityTooLarge, "push too large", fmt.Sprintf("a push may be at most %d MiB", timing.MaxPushBytes>>20),
}

func readPush(w http.ResponseWriter, r *http.Request, buffer *[]byte) (*timing.Push, *refusal) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, &refusal{http.StatusUnsupportedMediaType, "damaged push", "send a push as it is, with no Content-Encoding"}
	}
	if r.ContentLength > timing.MaxPushBytes {
		return nil, pushTooLarge
	}
	data, err := readBody(w, r, buffer)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, pushTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &refusal{http.StatusRequestTimeout, "incomplete push", "the push did not arrive in time; send it again"}
	} else if err != nil {
		return nil, &refusal{http.StatusRequestTimeout, "incomplete push", "the push broke off; send it again"}
	}
	push, err := timing.DecodePush(data)
	switch {
	case errors.Is(err, timing.ErrTooLarge):
		return nil, &refusal{http.StatusRequestEntityTooLarge, pushTooLarge.reason, err.Error()}
	case errors.Is(err, timing.ErrNewerFormat):
		return nil, &refusal{http.StatusBadRequest, "push of a newer format", err.Error()}
	case err != nil:
		return nil, &refusal{http.StatusBadRequest, "damaged push", err.Error()}
	case push.Sender == timing.SenderID{}: // The store would take it for the collector's own, and count each repeat.
		return nil, &refusal{http.StatusBadRequest, "damaged push", "the push names no sender"}
	}
	return push, nil
}

// readBody takes a stated length into the buffer, which admission has already charged to the sender.
func readBody(w http.ResponseWriter, r *http.Request, buffer *[]byte) ([]byte, error) {
	if r.ContentLength < 0 {
		return io.ReadAll(http.MaxBytesReader(w, r.Body, timing.MaxPushBytes))
	}
	size := int(r.ContentLength)
	if cap(*buffer) > 4*max(size, minWriteCost) { // A slow sender must not hold far more than it was charged.
		*buffer = nil
	}
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	_, err := io.ReadFull(r.Body, *buffer)
	return *buffer, err
}

func storeRefusal(err error) *refusal {
	if err == nil {
		return nil
	}
	return &refusal{http.StatusServiceUnavailable, "store unavailable", "the push was not stored; send it again later: " + err.Error()}
}
