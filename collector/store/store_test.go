package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/collector/store/storetest"
	"github.com/timetrack/timetrack/tracker/timing"
)

const day = 24 * time.Hour

func open(t *testing.T, dir string, options store.Options) storetest.Engine {
	t.Helper()
	s, err := store.Open(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

type bench struct{ *storetest.Bench }

func newBench(t *testing.T, options store.Options) bench {
	return bench{storetest.NewBench(t, open, options)}
}

func (b bench) store() *store.Store { return b.Engine.(*store.Store) }

func (b bench) number(sql string) (n int64) {
	b.Helper()
	b.Must(b.store().Writer().QueryRow(sql).Scan(&n))
	return n
}

func (b bench) exec(sql string) {
	b.Helper()
	_, err := b.store().Writer().Exec(sql)
	b.Must(err)
}

// wide returns a Window with a number of routes, each with 100 requests.
func (b bench) wide(ago time.Duration, routes int) *timing.Window {
	w, random := b.Window(ago, 0), rand.New(rand.NewPCG(uint64(ago), 1))
	for i := range routes {
		series := w.At(timing.Key{Kind: timing.Route, Name: fmt.Sprint("GET /", i)})
		for range 100 {
			series.Observe(time.Duration(1e7 * math.Exp(random.NormFloat64())))
		}
	}
	return w
}

func TestContract(t *testing.T) { storetest.Run(t, open) }

func TestOneNameIsFoundAmongManyBlocks(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.wide(0, 800))
	b.Flush()
	if blocks := b.number("SELECT count(*) FROM blocks"); blocks < 16 {
		t.Fatalf("there are only %d blocks", blocks)
	}
	for i := 0; i < 800; i += 23 {
		b.Expect(100, b.Last(time.Minute), timing.Route, fmt.Sprint("GET /", i))
	}
	b.Expect(0, b.Last(time.Minute), timing.Route, "GET /800")
	b.Expect(80_000, b.Last(time.Minute), timing.Route, "")
}

func TestReadersSeeEachPushOnceDuringFlushes(t *testing.T) {
	b := newBench(t, store.Options{})
	var sent, acknowledged atomic.Uint64
	var writers, others sync.WaitGroup
	var done atomic.Bool
	for sender := range byte(4) {
		writers.Go(func() {
			for sequence := range uint64(50) {
				sent.Add(1)
				b.Push(sender+1, sequence, b.Window(0, 1))
				acknowledged.Add(1)
				b.Push(sender+1, sequence, b.Window(0, 1))
			}
		})
	}
	others.Go(func() {
		for !done.Load() {
			b.Flush()
		}
	})
	others.Go(func() {
		for !done.Load() {
			least, count := acknowledged.Load(), uint64(0)
			totals, err := b.Totals(t.Context(), query.Select{Kind: timing.Route})
			for _, row := range totals.Rows {
				count += row.Count
			}
			if most := sent.Load(); err != nil || count < least || count > most {
				t.Errorf("a reader saw %d requests, want %d to %d; error %v", count, least, most, err)
			}
		}
	})
	writers.Wait()
	done.Store(true)
	others.Wait()
	b.Expect(200, b.Last(time.Hour), timing.Route, "")
	if health := b.store().Health(); health.Pushes != 200 || health.Repeats != 200 {
		t.Errorf("health counts %d pushes and %d repeats", health.Pushes, health.Repeats)
	}
}

func TestTiersExpireInTurn(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(0, 5))
	then, start := query.Scope{From: b.Now().Add(-time.Second), To: b.Now()}, b.Now()
	for _, c := range []struct {
		age, resolution time.Duration
		blocks          int64
	}{{5 * time.Hour, 10 * time.Second, 4}, {7 * time.Hour, time.Minute, 3}, {8 * day, 15 * time.Minute, 2}, {62 * day, day, 1}, {402 * day, 0, 0}} {
		b.Advance(start.Add(c.age).Sub(b.Now()))
		b.Flush()
		totals, err := b.Totals(t.Context(), query.Select{Scope: then})
		b.Must(err)
		if blocks := b.number("SELECT count(*) FROM blocks"); totals.Covered.Duration() != c.resolution || blocks != c.blocks {
			t.Errorf("after %v the answer covers %v and %d blocks are left, want %v and %d", c.age, totals.Covered, blocks, c.resolution, c.blocks)
		}
		b.Expect(uint64(5*min(c.blocks, 1)), then, timing.Route, "")
	}
	if left := b.number("SELECT (SELECT count(*) FROM streams WHERE id > 0) + (SELECT count(*) FROM versions) + (SELECT count(*) FROM senders)"); left != 0 {
		t.Errorf("%d records outlived their data", left)
	}
	b.Push(2, 1, b.Window(500*day, 1))
	b.Expect(1, b.Last(time.Minute), timing.Loss, store.LossTooOld)
}

func TestLongerRetentionDoesNotClaimWhatIsGone(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(10*time.Hour+5*time.Second, 5))
	b.Flush()
	b.Options.Retention.Finest = 2 * day
	b.Reopen()
	b.Expect(5, b.Last(10*time.Hour+15*time.Second), timing.Route, "")
}

func TestDaysFollowTheCalendarAndSurviveAChangeOfZone(t *testing.T) {
	santiago, err := time.LoadLocation("America/Santiago") // Its clocks change at midnight.
	if err != nil {
		t.Fatal(err)
	}
	b := newBench(t, store.Options{Location: santiago})
	b.Advance(time.Date(2025, 12, 1, 12, 0, 0, 0, santiago).Sub(b.Now()))
	b.Dir = t.TempDir()
	b.Reopen()
	for date, hours := range map[string]uint64{"2025-04-05": 25, "2025-04-06": 24, "2025-09-06": 24, "2025-09-07": 23} {
		noon, _ := time.ParseInLocation("2006-01-02 15", date+" 12", santiago)
		var windows []*timing.Window
		for hour := -12; hour < 13; hour++ {
			if end := noon.Add(time.Duration(hour)*time.Hour + time.Minute); end.Day() == noon.Day() {
				windows = append(windows, b.Window(b.Now().Sub(end), 1))
			}
		}
		b.Must(b.store().Import(t.Context(), windows...))
		b.Expect(hours, query.Scope{From: noon, To: noon.Add(time.Second)}, timing.Route, "")
	}
	for _, zone := range []*time.Location{time.UTC, time.FixedZone("+05:45", 20700), santiago} {
		b.Push(0, 0, b.Window(0, 1000), b.Window(day, 1000))
		b.Advance(5 * time.Hour)
		b.Options.Location = zone
		b.Reopen()
	}
	b.Advance(3 * day)
	b.Expect(6096, b.Last(300*day), timing.Route, "")
}

func TestTrackerTakesBackWhatOTLPReportedJustBefore(t *testing.T) {
	b := newBench(t, store.Options{})
	spans := b.withExample(0, time.Second, "mail", 1)
	spans.Sampling = timing.AsReceived
	release := b.store().HoldFlushes()
	b.Push(0, 0, spans)
	b.Push(1, 1, b.Window(0, 1))
	release()
	b.Always(func() {
		b.Expect(1, b.Last(time.Minute), timing.Route, "")
		b.Expect(1, b.Last(time.Minute), timing.Loss, store.LossOverlap)
	})
}

func TestLogIsTrimmedAfterALongRead(t *testing.T) {
	b := newBench(t, store.Options{MaxDiskMiB: 4})
	release := b.store().HoldFlushes()
	err := b.store().State().View(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Get("holds", "a snapshot")
		for i := range byte(3) {
			err = errors.Join(err, b.store().State().Update(t.Context(), func(tx *store.Tx) error { return tx.Put("a", "b", bytes.Repeat([]byte{i}, 1<<19)) }))
		}
		return err
	})
	before := b.store().Health().DiskBytes
	release()
	b.Must(err)
	b.Flush()
	if after := b.store().Health().DiskBytes; after > before-1<<19 {
		t.Errorf("the files went from %d to %d bytes", before, after)
	}
}

func TestLogIsTrimmedAfterAnOutsideReaderHasGone(t *testing.T) {
	b := newBench(t, store.Options{MaxDiskMiB: 4})
	var during int64
	b.Must(store.ReadSnapshot(t.Context(), b.Dir, b.Options, func(*store.Store) error {
		for i := range byte(3) {
			b.Must(b.store().State().Update(t.Context(), func(tx *store.Tx) error { return tx.Put("a", "b", bytes.Repeat([]byte{i}, 1<<19)) }))
		}
		b.Flush()
		during = b.store().Health().DiskBytes
		return nil
	}))
	b.Flush()
	if after, patience := b.store().Health().DiskBytes, b.number("PRAGMA busy_timeout"); after > during-1<<19 || patience == 0 {
		t.Errorf("the files went from %d to %d bytes, and the writer waits %d ms for a lock", during, after, patience)
	}
}

func TestClockSetBack(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Advance(30 * day)
	b.Flush()
	b.Advance(-30 * day)
	b.Push(1, 1, b.Window(0, 2))
	b.Expect(2, b.Last(time.Minute), timing.Route, "")
	b.Advance(time.Minute)
	b.Push(1, 2, b.Window(0, 3))
	b.Always(func() { b.Expect(5, b.Last(time.Hour), timing.Route, "") })
	if resolution := b.Grid(query.Select{}).Resolution(b.Now()); resolution != 10*time.Second {
		t.Errorf("with nothing stored for that time before, it is kept by %v", resolution)
	}
}

func TestSeriesCapIsPerServiceAndForgetsIdleNames(t *testing.T) {
	b := newBench(t, store.Options{MaxSeries: 10})
	b.Push(1, 1, b.Window(0, 1))
	b.Push(1, 2, b.wide(0, 30))
	other := b.wide(0, 10)
	other.Service = "index"
	b.Push(2, 1, other)
	for version := range 5 { // Versions take no places.
		w := b.Window(0, 1)
		w.Version = fmt.Sprint(version)
		b.Push(0, 0, w)
	}
	mail := query.Scope{Service: "mail"}
	b.Expect(3006, mail, timing.Route, "")
	b.Expect(6, mail, timing.Route, storetest.Inbox.Name)
	b.Expect(2100, mail, timing.Route, timing.Other)
	b.Expect(21, mail, timing.Loss, store.LossSeriesCap)
	b.Expect(0, query.Scope{Service: "index"}, timing.Route, timing.Other)

	for range 4 {
		b.Advance(20 * time.Minute)
		b.Push(0, 0, b.Window(0, 1))
	}
	b.Push(0, 0, b.wide(0, 9))
	b.Expect(0, b.Last(time.Minute), timing.Route, timing.Other)
}

func TestOverflowKeysAreCappedToo(t *testing.T) {
	b := newBench(t, store.Options{MaxSeries: 1})
	w := b.Window(0, 0)
	for i := range 1000 {
		w.At(timing.Key{Kind: timing.Page, Name: "/", Detail: fmt.Sprint("metric ", i)}).Observe(time.Second)
	}
	b.Push(0, 0, w)
	b.Expect(1000, b.Last(time.Minute), timing.Page, "")
	if ids, err := b.IDs(t.Context(), query.Select{Kind: timing.Page}); err != nil || len(ids) > 205 {
		t.Errorf("%d series were kept; error %v", len(ids), err)
	}
}

func TestServicesEnvironmentsAndVersionsAreCapped(t *testing.T) {
	b := newBench(t, store.Options{MaxServices: 30})
	var windows []*timing.Window
	add := func(n int, source func(string) timing.Source) {
		for i := range n {
			w := b.Window(0, 1)
			w.Source = source(fmt.Sprint("n", i))
			windows = append(windows, w)
		}
	}
	add(25, func(name string) timing.Source { return timing.Source{Service: "mail", Environment: name} })
	add(110, func(name string) timing.Source { return timing.Source{Service: "mail", Version: name} })
	add(10, func(name string) timing.Source { return timing.Source{Service: name} })
	b.Push(0, 0, windows...)
	b.Always(func() {
		b.Expect(145, query.Scope{Environment: query.AllEnvironments}, timing.Route, "")
		b.Expect(5, query.Scope{Environment: timing.Other}, timing.Route, "")
		b.Expect(10, query.Scope{Version: timing.Other}, timing.Route, "")
		b.Expect(2, query.Scope{Service: timing.Other}, timing.Route, "")
		b.Expect(17, query.Scope{Environment: query.AllEnvironments}, timing.Loss, store.LossServiceCap)
	})
}

func TestCumulativeRisesAndSheds(t *testing.T) {
	b := newBench(t, store.Options{})
	push := func(version string) {
		w := b.Window(0, 1)
		w.Version, w.Host = version, "host of "+version
		w.SumInstance()
		b.Push(0, 0, w)
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, w := range b.store().Cumulative() {
			got = append(got, fmt.Sprint(w.Version, ":", w.Series[storetest.Inbox].Count, "/", len(w.Series)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("versions, counts and numbers of series are %q, want %q", got, want)
		}
	}
	push("v1")
	b.Flush()
	push("v1")
	push("v2")
	expect("v1:2/2 v2:1/2")
	b.Flush()
	expect("v1:2/2 v2:1/2")
	b.Advance(20 * time.Minute)
	push("v2")
	b.Flush()
	expect("v2:2/2")
	b.Advance(time.Hour)
	b.Flush()
	expect("v2:2/1")
	b.Advance(6 * time.Hour)
	b.Flush()
	expect("")
}

func TestSendersAndUptime(t *testing.T) {
	b := newBench(t, store.Options{})
	start := b.Now()
	b.Push(1, 1, b.Window(0, 0))
	b.Advance(time.Minute)
	b.Must(b.Engine.Push(t.Context(), &timing.Push{Sender: timing.SenderID{1}, Sequence: 2, Goodbye: true}))
	b.Must(b.Engine.Close())
	b.Advance(time.Hour)
	b.Reopen()
	b.Advance(time.Minute)
	senders, err := b.Senders(t.Context())
	if b.Must(err); len(senders) != 1 || senders[0].Host != "web-1" || !senders[0].Goodbye || senders[0].Last.Sub(senders[0].First) != time.Minute {
		t.Errorf("senders are %+v", senders)
	}
	up, err := b.Uptime(t.Context(), query.Range{From: start.Add(time.Second), To: b.Now().Add(day)})
	if b.Must(err); len(up) != 2 || up[0].Duration() != 59*time.Second || up[1].Duration() != time.Minute {
		t.Errorf("uptime is %v", up)
	}
}

func TestState(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Must(b.store().State().Update(t.Context(), func(tx *store.Tx) error {
		return errors.Join(tx.Put("a", "k0", []byte("old")), tx.Put("a", "k1", nil), tx.Put("a", "k2", []byte("x")), tx.Put("a", "k3", nil),
			tx.Put("a", "other", nil), tx.Put("b", "k9", nil), tx.Delete("a", "k3"), tx.Delete("a", "k0"))
	}))
	undo := errors.New("undo")
	if err := b.store().State().Update(t.Context(), func(tx *store.Tx) error { return errors.Join(tx.Put("a", "k4", nil), undo) }); !errors.Is(err, undo) {
		t.Errorf("Update returned %v", err)
	}
	b.Reopen()
	b.Must(b.store().State().View(t.Context(), func(tx *store.Tx) error {
		if tx.Put("a", "k5", nil) == nil {
			t.Error("View could write")
		}
		empty, _ := tx.Get("a", "k1")
		if missing, err := tx.Get("a", "k3"); empty == nil || missing != nil || err != nil {
			t.Errorf("an empty value is %#v and a missing one %#v; error %v", empty, missing, err)
		}
		var got string
		err := tx.Each("a", "k", func(key string, value []byte) error {
			got += fmt.Sprintf("%s=%s ", key, value)
			return nil
		})
		if got != "k1= k2=x " {
			t.Errorf("the bucket holds %q", got)
		}
		return err
	}))
}
