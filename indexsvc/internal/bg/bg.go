// Package bg is the durable delivery queue. It hands local mail to MX and all other mail to one
// configured relay; it never looks up or contacts another host.
package bg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/timetrack/timetrack/indexsvc/internal/disk"
	"github.com/timetrack/timetrack/indexsvc/internal/message"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/indexsvc/internal/smtpio"
	"github.com/timetrack/timetrack/tracker"
)

const giveUpAfter = 72 * time.Hour

// An Envelope is a message and the recipients that it has yet to reach.
type Envelope struct {
	From    string    `json:"from"` // Empty for a bounce.
	To      []string  `json:"to"`
	Message []byte    `json:"-"`
	Queued  time.Time `json:"queued,omitzero"`
}

// Payload makes an Envelope an [rpc.Carrier], in calls and in its file.
func (e *Envelope) Payload() *[]byte { return &e.Message }

// A Queue keeps each envelope in a file until every recipient has it or has bounced.
// A crash during delivery can send a mail twice, but not lose it.
type Queue struct {
	Dir       string
	Sync      bool
	Domain    string
	MX, Relay smtpio.Server // Without a relay's address, only local mail is accepted.
	Tracker   *tracker.Tracker
	Logger    *slog.Logger

	lanes map[smtpio.Server]*lane
}

// Open lists what an earlier run left, oldest first. Call it before anything else.
func (q *Queue) Open() error {
	q.lanes = map[smtpio.Server]*lane{q.MX: newLane(".local"), q.Relay: newLane(".relay")}
	entries, err := os.ReadDir(q.Dir)
	for _, entry := range entries {
		for _, l := range q.lanes {
			if strings.HasSuffix(entry.Name(), l.suffix) {
				l.add(attempt{name: entry.Name()})
			}
		}
	}
	return err
}

// Handler serves the calls that a [Client] makes.
func (q *Queue) Handler() *http.ServeMux {
	mux := http.NewServeMux()
	rpc.Handle(mux, "Enqueue", func(ctx context.Context, e Envelope) (rpc.None, error) {
		if len(e.To) == 0 || len(e.To) > message.MaxRecipients || len(e.Message) > message.MaxSize {
			return rpc.None{}, rpc.Refuse("a mail needs 1 to %d recipients, and can hold at most %d MiB", message.MaxRecipients, message.MaxSize>>20)
		}
		for _, to := range e.To {
			if _, err := mail.ParseAddress(to); err != nil {
				return rpc.None{}, rpc.Refuse("%q is not an address", to)
			}
			if q.serverFor(to).Address == "" {
				return rpc.None{}, rpc.Refuse("%s is outside %s, and no relay is configured", to, q.Domain)
			}
		}
		return rpc.None{}, q.enqueue(ctx, e)
	})
	return mux
}

func (q *Queue) serverFor(address string) smtpio.Server {
	if message.Domain(address) == q.Domain {
		return q.MX
	}
	return q.Relay
}

func (q *Queue) enqueue(ctx context.Context, e Envelope) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	recipients := map[*lane][]string{}
	for _, to := range e.To {
		l := q.lanes[q.serverFor(to)]
		recipients[l] = append(recipients[l], to)
	}
	for l, to := range recipients {
		e.To, e.Queued = to, time.Now()
		name := fmt.Sprintf("%020d-%s%s", e.Queued.UnixNano(), rand.Text(), l.suffix)
		if err := q.save(name, e); err != nil {
			return err
		}
		l.add(attempt{name: name})
	}
	return nil
}

func (q *Queue) save(name string, e Envelope) error {
	raw, err := rpc.Marshal(&e)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(q.Dir, name), raw, q.Sync)
}

// Run delivers, oldest first, until ctx ends. The wait after a failure doubles from a second to 17 minutes.
func (q *Queue) Run(ctx context.Context) {
	var lanes sync.WaitGroup
	defer lanes.Wait()
	for _, l := range q.lanes {
		lanes.Go(func() { q.work(ctx, l) })
	}
}

func (q *Queue) work(ctx context.Context, l *lane) {
	var warned time.Time
	for ctx.Err() == nil {
		for _, a := range l.take(ctx) {
			err := q.deliver(ctx, a.name)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				continue
			}
			// A server that is away fails the whole backlog alike, and the timings count each failure.
			if time.Since(warned) > time.Minute {
				q.Logger.Warn("delivery will be tried again", "file", a.name, "error", err)
				warned = time.Now()
			}
			time.AfterFunc(time.Second<<min(a.failures, 10), func() { l.add(attempt{a.name, a.failures + 1}) })
		}
	}
}

// deliver is an entry point for each envelope, so that the worker's waiting is not timed.
func (q *Queue) deliver(ctx context.Context, name string) (err error) {
	ctx, span := q.Tracker.Entry(ctx, "send queued mail")
	defer span.EndErr(&err)
	var e Envelope
	raw, err := os.ReadFile(filepath.Join(q.Dir, name))
	if errors.Is(err, os.ErrNotExist) {
		return nil // An operator has taken it out of the queue.
	}
	if err = errors.Join(err, rpc.Unmarshal(raw, &e)); err != nil {
		return err
	}
	var waiting []string
	for _, to := range e.To {
		failure := q.serverFor(to).Send(ctx, q.Domain, e.From, to, e.Message)
		refusal, refused := errors.AsType[*smtp.SMTPError](failure)
		if refused && refusal.Code >= 500 || failure != nil && ctx.Err() == nil && time.Since(e.Queued) > giveUpAfter {
			failure = q.bounce(ctx, e, to, failure)
		}
		if failure != nil {
			waiting, err = append(waiting, to), failure
		}
	}
	if len(waiting) == 0 {
		return os.Remove(filepath.Join(q.Dir, name))
	}
	if len(waiting) < len(e.To) {
		e.To = waiting
		err = errors.Join(err, q.save(name, e))
	}
	return err
}

func (q *Queue) bounce(ctx context.Context, e Envelope, to string, cause error) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	if e.From == "" {
		q.Logger.Warn("a bounce could not be delivered", "error", cause)
		return nil
	}
	original := message.Parse(ctx, e.Message)
	text := fmt.Sprintf("Your mail to %s could not be delivered: %v\n\n%s", to, cause, original.Text[:min(len(original.Text), 64<<10)])
	raw, err := message.Compose(&mail.Address{Address: "postmaster@" + q.Domain}, []*mail.Address{{Address: e.From}}, "Not delivered: "+original.Subject, text)
	if err != nil {
		return err
	}
	return q.enqueue(ctx, Envelope{To: []string{e.From}, Message: raw})
}

// A Client calls BG.
type Client rpc.Peer

// Enqueue returns once the envelope is on disk.
func (c Client) Enqueue(ctx context.Context, e Envelope) error {
	_, err := rpc.Call[rpc.None](ctx, rpc.Peer(c), "Enqueue", &e)
	return err
}
