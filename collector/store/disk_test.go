package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/collector/store/storetest"
	"github.com/timetrack/timetrack/tracker/timing"
)

func TestDiskCapTakesTheOldestFineDataFirst(t *testing.T) {
	b := newBench(t, store.Options{})
	var windows []*timing.Window
	series := b.wide(0, 100).Series
	for i := range 200 {
		w := b.Window(time.Duration(i)*10*time.Second, 0)
		w.Series, windows = series, append(windows, w)
	}
	b.Must(b.store().Import(t.Context(), windows...))
	if size := b.number("PRAGMA page_count") * 4096; size <= 1<<20 {
		t.Fatalf("the database has only %d bytes", size)
	}
	b.Options.MaxDiskMiB = 1
	b.Reopen()
	b.Flush()
	if size := b.number("PRAGMA page_count") * 4096; size > 1<<20 {
		t.Errorf("the database still has %d bytes", size)
	}
	b.Always(func() {
		if tiers := b.Tiers(); b.Now().Sub(tiers[0].Oldest) > 30*time.Minute || b.Now().Sub(tiers[1].Oldest) < 7*day {
			t.Errorf("the tiers are %v", tiers)
		}
		b.Expect(200*100*100, b.Last(2000*time.Second), timing.Route, "")
		b.Expect(100*100, b.Last(10*time.Second), timing.Route, "")
	})

	// The cut outlasts a clock that is set back to before it, and then set right.
	cut := b.Tiers()[0].Oldest
	justBefore := query.Scope{From: cut.Add(-10 * time.Second), To: cut}
	for i, back := range []time.Duration{time.Hour, 3 * time.Hour, 30 * day, 500 * day} {
		b.Advance(-back)
		b.Push(1, uint64(i), b.Window(0, 7))
		b.Always(func() { b.Expect(7, b.Last(10*time.Second), timing.Route, "") })
		b.Advance(back)
		b.Always(func() { b.Expect(6*100*100, justBefore, timing.Route, "") })
	}
}

// Whatever the clock does, an answer has all that was ever filed under the time that it covers.
func TestTiersAgreeWhenTheClockJumps(t *testing.T) {
	b := newBench(t, store.Options{Location: time.UTC, Retention: store.Retention{Finest: time.Hour, Minutes: 5 * time.Hour, QuarterHours: 2 * day}})
	random := rand.New(rand.NewPCG(1, 2))
	var ends []time.Time
	for round := range 120 {
		step := []time.Duration{time.Minute, 20 * time.Minute, 3 * time.Hour, 2 * day}[random.IntN(4)]
		b.Advance(time.Duration(random.IntN(5)-2) * step)
		b.Push(0, 0, b.Window(0, 1))
		ends = append(ends, b.Now())
		if b.Flush(); round%30 == 0 {
			b.Reopen()
		}
		for _, length := range []time.Duration{10 * time.Second, 50 * time.Minute, 4 * time.Hour, day} {
			totals, err := b.Totals(t.Context(), query.Select{Scope: b.Last(length), Kind: timing.Route})
			b.Must(err)
			var got, want uint64
			for _, row := range totals.Rows {
				got += row.Count
			}
			for _, end := range ends {
				if end.After(totals.Covered.From) && !end.After(totals.Covered.To) {
					want++
				}
			}
			if got != want {
				t.Fatalf("in round %d at %v, %v has %d requests, want %d", round, b.Now(), totals.Covered, got, want)
			}
		}
	}
}

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	b := newBench(t, store.Options{})
	b.exec(fmt.Sprint("PRAGMA max_page_count = ", b.number("PRAGMA page_count")+20))
	push := &timing.Push{Sender: timing.SenderID{1}, Windows: []*timing.Window{b.wide(0, 100)}}
	release := b.store().HoldFlushes()
	var err error
	for ; err == nil && push.Sequence < 100; push.Sequence++ {
		err = b.Engine.Push(t.Context(), push)
	}
	health := b.store().Health()
	release()
	if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "disk is full") || health.Accepting || len(health.Problems) == 0 {
		t.Fatalf("a full disk gave the error %v and the health %+v", err, health)
	}
	push.Sequence--
	b.Expect(push.Sequence*10_000, b.Last(time.Minute), timing.Route, "")

	b.exec("PRAGMA max_page_count = 1000000")
	b.Flush()
	if health := b.store().Health(); !health.Accepting || len(health.Problems) > 0 {
		t.Errorf("with space again, the health is %+v", health)
	}
	b.Must(b.Engine.Push(t.Context(), push))
	b.Always(func() { b.Expect((push.Sequence+1)*10_000, b.Last(time.Minute), timing.Route, "") })
}

func TestFailedFlushLosesAndDoublesNothing(t *testing.T) {
	b := newBench(t, store.Options{})
	b.exec("CREATE TRIGGER fault BEFORE INSERT ON versions BEGIN SELECT raise(ABORT, 'injected'); END")
	for sequence := range uint64(3) {
		b.Push(1, sequence, b.Window(0, 1))
		if b.Engine.Flush(t.Context()) == nil {
			t.Fatal("the flush did not fail")
		}
		b.Push(1, 0, b.Window(0, 1))
		b.Expect(sequence+1, b.Last(time.Minute), timing.Route, "")
	}
	b.exec("DROP TRIGGER fault")
	b.Always(func() { b.Expect(3, b.Last(time.Minute), timing.Route, "") })
}

// crash goes on with the files as they are now, as the next process would after kill -9.
func (b bench) crash(release func()) {
	dir := b.TempDir()
	b.Must(os.CopyFS(dir, os.DirFS(b.Dir)))
	release()
	b.Dir = dir
	b.Reopen()
}

func TestJournalIsReplayedAfterACrash(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(0, 1))
	b.Flush()
	release := b.store().HoldFlushes()
	b.Push(1, 2, b.Window(0, 10))
	b.Must(b.Engine.Push(t.Context(), &timing.Push{SentAt: b.Now().Add(day), Windows: []*timing.Window{b.Window(-day, 100)}}))
	b.Push(0, 0, b.Window(0, 1000))
	b.exec("UPDATE journal SET push = substr(push, 1, 30) WHERE id = 3")
	then := b.Last(time.Second)
	b.Advance(time.Hour)
	b.crash(release)
	if health := b.store().Health(); health.Discarded != 1 || len(health.Problems) != 1 || len(b.store().Cumulative()) != 0 {
		t.Errorf("the health is %+v, and the running totals are %v", health, b.store().Cumulative())
	}
	b.Always(func() {
		b.Push(1, 2, b.Window(time.Hour, 10))
		b.Expect(111, then, timing.Route, "")
	})
}

func TestPushOnceKnowsARepeatAfterACrash(t *testing.T) {
	b := newBench(t, store.Options{})
	push := func(fingerprint uint64, wantRepeat bool) {
		t.Helper()
		repeat, err := b.store().PushOnce(t.Context(), &timing.Push{Sequence: fingerprint, Windows: []*timing.Window{b.Window(0, 1)}})
		if b.Must(err); repeat != wantRepeat {
			t.Errorf("repeat is %v", repeat)
		}
	}
	release := b.store().HoldFlushes()
	push(1<<63-1, false)
	push(2, false)
	b.crash(release)
	b.Advance(store.FingerprintKeep)
	b.Always(func() { push(1<<63-1, true) })
	b.Advance(time.Second)
	push(2, false)
	b.Expect(3, b.Last(time.Hour), timing.Route, "")
}

func TestAbsurdCountsHarmNothingElse(t *testing.T) {
	b := newBench(t, store.Options{})
	for range 3 {
		w := b.Window(0, 1)
		w.At(timing.Key{Kind: timing.Route, Name: "absurd"}).ObserveN(time.Second, 1<<52)
		b.Push(0, 0, w)
	}
	b.Always(func() {
		b.Expect(3, b.Last(time.Minute), timing.Route, storetest.Inbox.Name)
		_, err := b.Totals(t.Context(), query.Select{})
		b.Must(err)
	})
	w := b.Window(0, 1)
	w.Series[storetest.Inbox].Count++
	if err := b.Engine.Push(t.Context(), &timing.Push{Windows: []*timing.Window{w}}); !errors.Is(err, timing.ErrDamaged) {
		t.Errorf("a series whose count is not its histogram's gave %v", err)
	}
}

func TestDamagedBlockIsNamedAndNeverRead(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(0, 1))
	b.Flush()
	b.exec("UPDATE blocks SET data = CAST(replace(data, 'inbox', 'index') AS BLOB)")
	if _, err := b.Totals(t.Context(), query.Select{}); !errors.Is(err, store.ErrDamaged) || len(b.store().Health().Problems) == 0 {
		t.Errorf("reading gave %v", err)
	}
	backup := filepath.Join(t.TempDir(), "backup.db")
	b.Must(store.Backup(t.Context(), b.Dir, backup, nil))
	if err := store.Restore(t.Context(), backup, t.TempDir(), nil); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("restoring gave %v", err)
	}
	b.Push(1, 2, b.Window(0, 2))
	b.Flush()
	b.Expect(2, b.Last(time.Hour), timing.Route, "")
}

func TestHiddenBlockFailsTheQuery(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(time.Minute, 1), b.Window(0, 10))
	b.Flush()
	b.exec("INSERT INTO state VALUES ('', 'too large to be checked at the start', zeroblob(9 << 20))")
	page := b.number("SELECT rootpage FROM sqlite_schema WHERE name = 'blocks'")
	b.Must(b.Engine.Close())
	// The table's only page now claims to have one row, which SQLite does not notice.
	file, err := os.OpenFile(filepath.Join(b.Dir, store.FileName), os.O_RDWR, 0)
	b.Must(err)
	_, err = file.WriteAt([]byte{0, 1}, (page-1)*4096+3)
	b.Must(errors.Join(err, file.Close()))
	b.Reopen()
	for _, name := range []string{"", storetest.Inbox.Name} {
		if totals, err := b.Totals(t.Context(), query.Select{Name: name}); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("the answer for %q is %v, with the error %v", name, totals.Rows, err)
		}
	}
}

func TestClockFarAheadExpiresNothing(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(300*day, 1), b.withExample(time.Hour, time.Second, "mail", 1))
	b.Flush()
	release := b.store().HoldFlushes()
	b.Push(1, 2, b.Window(0, 10))
	dir := b.TempDir()
	b.Must(os.CopyFS(dir, os.DirFS(b.Dir)))
	release()
	b.Must(b.Engine.Close())
	b.Dir = dir
	b.Advance(1000 * day)
	for range 2 {
		b.Reopen()
		b.Flush()
		b.Advance(day)
	}
	b.Advance(-1002 * day)
	b.Always(func() {
		b.Push(1, 2, b.Window(0, 10))
		b.Expect(12, b.Last(400*day), timing.Route, "")
		if found, err := b.Examples(t.Context(), b.Last(day), ""); len(found) != 1 {
			t.Errorf("the examples are %v; error %v", found, err)
		}
	})
}

func TestOpenRefusesByName(t *testing.T) {
	overwrite := func(offset int64, data string) func(*os.File) error {
		return func(f *os.File) error {
			_, err := f.WriteAt([]byte(data), offset)
			return err
		}
	}
	for name, c := range map[string]struct {
		change func(*os.File) error
		want   error
		says   string
	}{
		"empty":           {func(f *os.File) error { return f.Truncate(0) }, store.ErrDamaged, "restore a backup"},
		"cut short":       {func(f *os.File) error { return f.Truncate(10_000) }, store.ErrDamaged, "restore a backup"},
		"no database":     {overwrite(0, "these are my notes"), store.ErrDamaged, "restore a backup"},
		"another program": {overwrite(68, "ABCD"), store.ErrDamaged, "not written by TimeTrack"},
		"changed table": {func(f *os.File) error {
			data, err := io.ReadAll(f)
			return errors.Join(err, overwrite(int64(bytes.Index(data, []byte("goodbye INTEGER"))), "goodbyf")(f))
		}, store.ErrDamaged, "tables are not those"},
		"lost page": {overwrite(4*4096, strings.Repeat("\x00", 4096)), store.ErrDamaged, "restore a backup"},
		"newer":     {overwrite(60, "\x00\x00\x00\x02"), store.ErrNewerFormat, "format 2"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, store.Options{})
			b.Must(b.Engine.Close())
			path := filepath.Join(b.Dir, store.FileName)
			file, err := os.OpenFile(path, os.O_RDWR, 0)
			b.Must(err)
			b.Must(errors.Join(c.change(file), file.Close()))
			before, _ := os.ReadFile(path)
			for range 2 { // The first refusal must leave the directory unlocked.
				if _, err := store.Open(b.Dir, b.Options); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), path) {
					t.Errorf("Open gave %v", err)
				}
			}
			if after, _ := os.ReadFile(path); string(before) != string(after) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestSecondCollectorIsRefused(t *testing.T) {
	b := newBench(t, store.Options{})
	if _, err := store.Open(b.Dir, b.Options); !errors.Is(err, store.ErrLocked) {
		t.Errorf("a second Open gave %v", err)
	}
	b.Must(b.Engine.Close())
	if err := b.Engine.Push(t.Context(), &timing.Push{}); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a push after Close gave %v", err)
	}
}

func TestBackupOfARunningStoreRestores(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(0, 1))
	b.Flush()
	release := b.store().HoldFlushes()
	b.Push(1, 2, b.Window(0, 10))
	backup := filepath.Join(t.TempDir(), "it's 100% a #backup?.db")
	var copied, size int64
	err := store.Backup(t.Context(), b.Dir, backup, func(done, total int64) { copied, size = done, total })
	release()
	if b.Must(err); copied < size/2 || size == 0 {
		t.Errorf("the last progress was %d of %d bytes", copied, size)
	}
	b.Push(1, 3, b.Window(0, 100))
	if err := store.Backup(t.Context(), b.Dir, backup, nil); !errors.Is(err, os.ErrExist) {
		t.Errorf("a backup onto another gave %v", err)
	}
	if err := store.Restore(t.Context(), backup, b.Dir, nil); !errors.Is(err, store.ErrLocked) {
		t.Errorf("a restore under a running collector gave %v", err)
	}
	b.Must(b.Engine.Close())
	if err := store.Restore(t.Context(), backup, b.Dir, nil); !errors.Is(err, os.ErrExist) {
		t.Errorf("a restore onto a database gave %v", err)
	}
	b.Dir = filepath.Join(t.TempDir(), "new data")
	b.Must(store.Restore(t.Context(), backup, b.Dir, nil))
	b.Reopen()
	b.Push(1, 2, b.Window(0, 10))
	b.Expect(11, b.Last(time.Hour), timing.Route, "")
}

func TestSnapshotOfARunningStoreStandsStill(t *testing.T) {
	b := newBench(t, store.Options{})
	b.Push(1, 1, b.Window(0, 1))
	b.Flush()
	release := sync.OnceFunc(b.store().HoldFlushes())
	defer release()
	b.Push(1, 2, b.Window(0, 10))
	b.Must(store.ReadSnapshot(t.Context(), b.Dir, b.Options, func(s *store.Store) error {
		release()
		b.Push(1, 3, b.Window(0, 100))
		b.Flush()
		if s.Push(t.Context(), &timing.Push{}) == nil || s.Flush(t.Context()) == nil {
			t.Error("the snapshot took a write")
		}
		totals, err := query.New(s).Totals(t.Context(), query.Select{Kind: timing.Route})
		if len(totals.Rows) != 1 || totals.Rows[0].Count != 11 {
			t.Errorf("the snapshot has %v, want 11 requests", totals.Rows)
		}
		return err
	}))
	b.Expect(111, b.Last(time.Hour), timing.Route, "")
}

func (b bench) withExample(ago, took time.Duration, service string, spans int) *timing.Window {
	w := b.Window(ago, 1)
	example := timing.Example{Route: storetest.Inbox.Name, Reason: timing.Slowest, Start: w.End, Duration: took}
	for range spans {
		example.Spans = append(example.Spans, timing.ExampleSpan{Name: strings.Repeat("f", 200), Parent: -1})
	}
	w.Service, w.Examples = service, []timing.Example{example}
	return w
}

func TestExamplesThinWithAge(t *testing.T) {
	b := newBench(t, store.Options{Location: time.UTC})
	for i := range 8 {
		b.Push(0, 0, b.withExample(time.Duration(i)*15*time.Minute, time.Duration(i%5)*time.Second, "mail", 1))
	}
	for _, c := range []struct {
		wait time.Duration
		left int
	}{{0, 5}, {time.Hour, 2}, {3 * day, 1}, {60 * day, 0}} {
		b.Advance(c.wait)
		b.Reopen()
		b.Flush()
		found, err := b.Examples(t.Context(), b.Last(100*day), "")
		if b.Must(err); len(found) != c.left || c.left > 0 && found[0].Duration != 4*time.Second {
			t.Errorf("after %v more, the examples are %v; want %d, with the slowest", c.wait, found, c.left)
		}
	}
}

func TestExampleBudgetTakesFromTheLargestService(t *testing.T) {
	b := newBench(t, store.Options{MaxExamplesMiB: 1})
	windows := []*timing.Window{b.withExample(55*time.Minute, time.Second, "quiet", 1)}
	for i := range 50 {
		windows = append(windows, b.withExample(time.Duration(i)*time.Minute, time.Minute-time.Duration(i), "noisy", 200))
	}
	b.Push(0, 0, windows...)
	b.Flush()
	found, err := b.Examples(t.Context(), b.Last(time.Hour), "")
	b.Must(err)
	if size := b.number("SELECT sum(length(data)) FROM examples"); size > 1<<20 || size < 900<<10 {
		t.Errorf("examples take %d bytes", size)
	}
	if !found[0].Start.Equal(b.Now()) || found[len(found)-1].Service != "quiet" {
		t.Error("the newest example, or the quiet service's, is gone")
	}
}
