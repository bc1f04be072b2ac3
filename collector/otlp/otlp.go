// Package otlp takes OpenTelemetry traces, over HTTP and gRPC, and turns them into Windows.
//
// Routes, backends and functions need no parent, so they are stored before a batch is acknowledged. Call trees and
// examples need the whole trace, which may come in pieces, so their spans wait briefly in bounded memory.
package otlp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/semaphore"

	"github.com/timetrack/timetrack/tracker/timing"
)

// Options configures a Receiver. Every field may be left unset.
type Options struct {
	// Sampling says, by service, how the spans that arrive were chosen. Figures of other services are marked
	// "as received", unless their spans state a sampling threshold themselves.
	Sampling map[string]Sampling `yaml:"sampling"`
	// ErrorText keeps the status messages of failed spans in examples. Such text may hold personal data.
	ErrorText bool `yaml:"error_text"`
	// Attributes names the attributes of server and consumer spans to keep in examples.
	Attributes []string `yaml:"attributes"`
	// WaitingBytes caps the memory of spans that wait for the rest of their trace. Zero means 64 MiB.
	WaitingBytes int64 `yaml:"waiting_bytes"`

	Logger *slog.Logger `yaml:"-"` // Nil means stay silent.
}

// Sampling says how a service's spans were chosen.
type Sampling struct {
	// Rate is the part of all traces that is kept, chosen at their start: 1 for all, 0.1 for a tenth.
	Rate float64 `yaml:"rate"`
	// Tail says that traces are chosen by their outcome, so that rates and percentiles are biased.
	Tail bool `yaml:"tail"`
}

// Validate refuses a sampling that says nothing, or two things.
func (s Sampling) Validate() error {
	if s.Tail == (s.Rate != 0) || !s.Tail && !(s.Rate >= 1/maxWeight && s.Rate <= 1) {
		return errors.New("give either a rate from 0.000001 to 1, or tail: true")
	}
	return nil
}

// A Store keeps Windows durably, and no reference to them.
type Store interface {
	Push(context.Context, *timing.Push) error
	// PushOnce takes the push's Sequence for a fingerprint, and does not store one that it has seen lately.
	PushOnce(context.Context, *timing.Push) (repeat bool, err error)
}

// A Receiver takes OTLP traces. It is safe for concurrent use.
type Receiver struct {
	options  Options
	store    Store
	services services
	traces   assembler
	unsaved  outbox
	room     *semaphore.Weighted // For the batches that are being taken, by their inflated size.
}

// New returns a Receiver. Call its Run too, or no call tree is ever stored.
func New(options Options, store Store) *Receiver {
	if options.WaitingBytes <= 0 {
		options.WaitingBytes = 64 << 20
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return &Receiver{
		options: options, store: store, services: services{byName: map[[2]string]*service{}},
		traces: newAssembler(options.WaitingBytes), room: semaphore.NewWeighted(int64(2*runtime.GOMAXPROCS(0)) * maxBodyBytes),
	}
}

// errMalformed marks a request that no retry can mend.
var errMalformed = errors.New("not a valid OTLP trace export")

// A partialSuccess is OTLP's reply to a batch that was taken with reservations. The zero value is full success.
type partialSuccess struct {
	rejected int64
	message  string
}

// A decoder reads a request in one encoding, and adds its spans to a batch.
type decoder func(request []byte, into *batch) error

// export takes one batch.
func (r *Receiver) export(ctx context.Context, body []byte, decode decoder) (partialSuccess, error) {
	b := newBatch(r, time.Now())
	defer b.release()
	if err := decode(body, b); err != nil {
		return partialSuccess{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	windows, err := b.finish()
	if err != nil || len(windows) == 0 {
		return b.result(), err
	}
	push := &timing.Push{Sequence: xxhash.Sum64(body)>>1 | 1, SentAt: time.Now(), Windows: windows}
	// Whether the spans were counted must be known, even if their sender leaves.
	repeat, err := r.store.PushOnce(context.WithoutCancel(ctx), push)
	if err == nil && !repeat {
		r.traces.add(b.spans, b.now)
	}
	return b.result(), err
}
