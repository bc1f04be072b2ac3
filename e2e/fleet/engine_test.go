package fleet

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/collector/store/storetest"
	"github.com/timetrack/timetrack/collector/store/victoria"
	"github.com/timetrack/timetrack/tracker/timing"
)

const day = 24 * time.Hour

// A fleet is one collector that answers, as the Bench's engine, and others that share its clock.
type fleet struct {
	*storetest.Bench
	options victoria.Options
}

type answering struct{ *victoria.Engine }

func (a answering) Close() error { return leave(a.Engine) }

func newFleet(t *testing.T, options victoria.Options) fleet {
	return fleet{storetest.NewBench(t, func(t *testing.T, dir string, storage store.Options) storetest.Engine {
		return answering{join(t, dir, storage, options)}
	}, store.Options{}), options}
}

func (f fleet) join(dir string) *victoria.Engine {
	e := join(f.T, dir, f.Options, f.options)
	f.Cleanup(func() { f.Must(leave(e)) })
	return e
}

func (f fleet) pushTo(e *victoria.Engine, windows ...*timing.Window) {
	f.Helper()
	f.Must(e.Push(f.Context(), &timing.Push{Windows: windows}))
}

// sync has each collector write, read back and seal, and then has the answering one learn of it.
func (f fleet) sync(collectors ...*victoria.Engine) {
	f.Helper()
	for _, e := range collectors {
		f.Must(errors.Join(e.Sync(f.Context()), e.Sync(f.Context())))
	}
	f.Must(f.Engine.(answering).Sync(f.Context()))
}

func (f fleet) unsent(e *victoria.Engine) (n int) {
	for tier := range e.Grid().Tiers() {
		parts, err := e.Unsent(f.Context(), tier, store.Range{To: f.Now()}, 1000)
		f.Must(err)
		n += len(parts)
	}
	return n
}

func TestEngine(t *testing.T) {
	server := startVictoria(t, "-retentionPeriod=90d")
	for name, test := range map[string]func(*testing.T, *victoriaMetrics){
		"own and others' timings add up":            addsUp,
		"a dead collector's open slots are found":   deadCollector,
		"history is sent, and sent again":           historyIsSent,
		"dropped writes are kept and reported":      droppedWrites,
		"slots lost to the disk cap are not read":   diskCapBeforeSending,
		"cluster addresses and credentials":         clusterAddresses,
		"a tracker elsewhere wins over OTLP":        trackerElsewhere,
		"a sum that the engine rounds is confirmed": roundedSum,
		"more than memory holds at once":            largeScan,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func addsUp(t *testing.T, server *victoriaMetrics) {
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	a, b := f.join(t.TempDir()), f.join(t.TempDir())
	f.Push(0, 0, f.Window(2*time.Hour, 1), f.Window(0, 2))
	f.pushTo(a, f.Window(time.Hour, 10), f.Window(0, 20))
	f.pushTo(b, f.Window(3*time.Hour, 100), f.Window(0, 200))
	f.sync(a, b)
	timeline, err := f.Timeline(t.Context(), query.Select{Scope: f.Last(4 * time.Hour)}, time.Hour)
	f.Must(err)
	var got []uint64
	for _, point := range timeline.Lines[0].Points {
		got = append(got, point.Count)
	}
	if fmt.Sprint(got) != "[100 1 10 222]" {
		t.Errorf("the hours have %v", got)
	}
	totals, err := f.Totals(t.Context(), query.Select{Scope: f.Last(400 * day)})
	if f.Must(err); totals.Covered.Duration() > 90*day || totals.Rows[0].Count != 333 {
		t.Errorf("with 90 days in the engine, the answer is %+v", totals)
	}
}

func deadCollector(t *testing.T, server *victoriaMetrics) {
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	f.Advance(17*time.Minute + 30*time.Second)
	dead := f.join(t.TempDir())
	// These lie in a sealed day, a sealed quarter hour, a sealed minute and an open one.
	f.pushTo(dead, f.Window(day, 1), f.Window(time.Hour, 10), f.Window(time.Minute, 100), f.Window(0, 1000))
	f.sync(dead)
	f.Must(leave(dead))
	for _, later := range []time.Duration{0, time.Minute, time.Hour, 12 * time.Hour} {
		f.Advance(later)
		f.Reopen()
		f.Expect(1111, f.Last(5*day), timing.Route, "")
	}
	if services, err := f.Services(t.Context(), f.Last(5*day)); err != nil || len(services) != 1 {
		t.Errorf("the services are %v; error %v", services, err)
	}
}

func diskCapBeforeSending(t *testing.T, server *victoriaMetrics) {
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	options := f.Options
	options.MaxDiskMiB = 1
	capped := join(t, t.TempDir(), options, f.options)
	t.Cleanup(func() { f.Must(leave(capped)) })
	f.sync(capped)
	fill := func(size int) {
		f.Must(capped.State().Update(t.Context(), func(tx *store.Tx) error { return tx.Put("test", "filler", make([]byte, size)) }))
	}
	fill(1 << 20)
	f.pushTo(capped, f.Window(time.Hour+20*time.Second, 7))
	if capped.Flush(t.Context()) == nil || capped.Health().SlotsCut == 0 {
		t.Fatal("the disk cap was not reached")
	}
	fill(0)
	f.sync(capped)
	f.Expect(7, f.Last(time.Hour+30*time.Second), timing.Route, "")
}

func historyIsSent(t *testing.T, server *victoriaMetrics) {
	dir := t.TempDir()
	for i := range 2 { // The second engine is new to a collector that has sent everything once.
		f := newFleet(t, manual(server.tenant(t, fmt.Sprint(t.Name(), i), nil)))
		if i == 0 {
			alone, err := store.Open(dir, f.Options)
			f.Must(err)
			f.Must(errors.Join(alone.Import(t.Context(), f.Window(80*day, 1), f.Window(20*day, 10), f.Window(day, 100), f.Window(time.Hour, 1000)), alone.Close()))
		}
		e := f.join(dir)
		f.sync(e)
		f.Expect(1111, f.Last(85*day), timing.Route, "")
		f.Must(e.MarkAllUnsent(t.Context())) // A repeated write changes nothing.
		f.sync(e)
		f.Expect(1111, f.Last(85*day), timing.Route, "")
		if n := f.unsent(e); n != 0 {
			t.Errorf("%d parts are still unsent", n)
		}
		f.Must(leave(e))
	}
}

func roundedSum(t *testing.T, server *victoriaMetrics) {
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	e := f.join(t.TempDir())
	w := f.Window(time.Hour, 0)
	w.At(storetest.Inbox).ObserveN(1234567891, 987654321) // As in a day of a very large service.
	f.pushTo(e, w)
	if f.sync(e); f.unsent(e) != 0 {
		t.Errorf("%d parts are still unsent", f.unsent(e))
	}
}

func droppedWrites(t *testing.T, server *victoriaMetrics) {
	var dropping atomic.Bool
	f := newFleet(t, manual(server.tenant(t, t.Name(), func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !dropping.Load() || r.Method != http.MethodPost {
				next.ServeHTTP(w, r)
			}
		})
	})))
	e := f.join(t.TempDir())
	dropping.Store(true)
	f.pushTo(e, f.Window(time.Hour, 5))
	for range 4 {
		_ = e.Sync(t.Context()) // Health has the error.
	}
	if problems := fmt.Sprint(e.Health().Problems); !strings.Contains(problems, "does not keep them") || f.unsent(e) == 0 {
		t.Errorf("the problems are %s, and %d parts are unsent", problems, f.unsent(e))
	}
	dropping.Store(false)
	_ = e.Sync(t.Context()) // The problem stands until this write has been read back.
	f.sync(e)
	f.Expect(5, f.Last(day), timing.Route, "")
	if problems := e.Health().Problems; len(problems) > 0 {
		t.Errorf("the problems are still %s", problems)
	}
}

// clusterAddresses gives the single node a cluster's paths. It shows where requests go, not how a cluster behaves.
func clusterAddresses(t *testing.T, server *victoriaMetrics) {
	front := server.tenant(t, t.Name(), func(next http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", next)
		mux.Handle("POST /insert/7/prometheus/", http.StripPrefix("/insert/7/prometheus", next))
		mux.Handle("GET /select/7/prometheus/", http.StripPrefix("/select/7/prometheus", next))
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer right" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			mux.ServeHTTP(w, r)
		})
	})
	options := manual(front + "/insert/7/prometheus/")
	options.SelectURL, options.BearerToken = front+"/select/7/prometheus", "right"
	f := newFleet(t, options)
	e := f.join(t.TempDir())
	f.pushTo(e, f.Window(0, 3))
	f.sync(e)
	f.Expect(3, f.Last(time.Hour), timing.Route, "")
}

func trackerElsewhere(t *testing.T, server *victoriaMetrics) {
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	e := f.join(t.TempDir())
	f.Must(e.Push(t.Context(), &timing.Push{Sender: timing.SenderID{1}, Windows: []*timing.Window{f.Window(0, 3)}}))
	f.sync(e)
	spans := f.Window(0, 3)
	spans.Sampling = timing.AsReceived
	f.Push(0, 0, spans)
	f.Expect(3, f.Last(time.Hour), timing.Route, "")
	if senders, err := f.Senders(t.Context()); err != nil || len(senders) != 1 || senders[0].ID != (timing.SenderID{1}) {
		t.Errorf("the senders are %v; error %v", senders, err)
	}
}

func largeScan(t *testing.T, server *victoriaMetrics) {
	if !*long {
		t.Skip("needs -long")
	}
	f := newFleet(t, manual(server.tenant(t, t.Name(), nil)))
	e := f.join(t.TempDir())
	var windows []*timing.Window
	for i := range 110 {
		w := f.Window(time.Duration(i)*10*time.Second, 0)
		for name := range 1000 {
			w.At(timing.Key{Kind: timing.Function, Name: fmt.Sprint(name)}).Observe(time.Second)
		}
		windows = append(windows, w)
	}
	f.Must(e.Import(t.Context(), windows...))
	f.sync(e)
	bounds, _ := f.Steps(query.Select{}, 0)
	var count uint64
	previous := 0
	f.Must(f.Stream(t.Context(), query.Select{}, bounds, func(step int, row query.Row) error {
		if count += row.Count; step < previous {
			return errors.New("the steps are out of order")
		}
		previous = step
		return nil
	}))
	if count != 110_000 {
		t.Errorf("the count is %d", count)
	}
}

func TestWrongSetUpIsRefusedAtStart(t *testing.T) {
	server := startVictoria(t, "-dedup.minScrapeInterval=30s", "-maxLabelsPerTimeseries=10", "-httpAuth.username=me", "-httpAuth.password=right")
	local, err := store.Open(t.TempDir(), store.Options{})
	must(t, err)
	defer local.Close()
	for password, wants := range map[string][]string{"right": {"-dedup.minScrapeInterval=30s", "-maxLabelsPerTimeseries=10"}, "hunter2": {"401", "password"}} {
		_, err := victoria.Join(t.Context(), local, victoria.Options{URL: server.URL, Username: "me", Password: password})
		for _, want := range wants {
			if !errors.Is(err, victoria.ErrSettings) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("Join gave %v, want %q", err, want)
			}
		}
	}
}
