package store_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/collector/store/storetest"
	"github.com/timetrack/timetrack/tracker/timing"
)

var writeSample = flag.Bool("write-sample", false, "write the sample database of the current format, if there is none")

func samplePath(format int) string { return fmt.Sprintf("testdata/format-%d.db.gz", format) }

// Samples are never rewritten: each stands for the databases that users of its release have.
func TestEveryFormatStillReads(t *testing.T) {
	for format := 1; format <= store.FormatVersion; format++ {
		b := newBench(t, store.Options{Location: time.UTC})
		b.Advance(time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC).Sub(b.Now()))
		if *writeSample && format == store.FormatVersion {
			b.writeSample()
		}
		packed, err := os.ReadFile(samplePath(format))
		b.Must(err)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		b.Must(err)
		data, err := io.ReadAll(reader)
		b.Must(err)
		b.Dir = t.TempDir()
		b.Must(os.WriteFile(filepath.Join(b.Dir, store.FileName), data, 0o600))
		b.Reopen()
		b.Always(b.checkSample)
	}
}

func (b bench) writeSample() {
	b.Dir = b.TempDir()
	b.Reopen()
	for i, ago := range []time.Duration{100 * day, 10 * day, day, time.Minute} {
		w := b.wide(ago, 20)
		w.Version = fmt.Sprint("v", i)
		for ms := range 100 {
			w.At(storetest.Inbox).ObserveN(time.Duration(ms+1)*time.Millisecond, 50)
		}
		w.At(timing.Key{Kind: timing.Tree, Name: storetest.Inbox.Name}).Tree.Child("db", "get").Calls = 3
		b.Push(1, uint64(i), w)
	}
	b.Push(2, 1, b.withExample(0, time.Second, "index", 2))
	b.Must(b.store().State().Update(b.Context(), func(tx *store.Tx) error { return tx.Put("alerts", "key", []byte("value")) }))
	b.Flush()
	defer b.store().HoldFlushes()()
	b.Push(2, 2, b.withExample(0, time.Millisecond, "index", 2)) // It stays in the journal.
	backup := filepath.Join(b.TempDir(), "backup.db")
	b.Must(store.Backup(b.Context(), b.Dir, backup, nil))
	data, err := os.ReadFile(backup)
	b.Must(err)
	file, err := os.OpenFile(samplePath(store.FormatVersion), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	b.Must(err)
	writer := gzip.NewWriter(file)
	_, err = writer.Write(data)
	b.Must(errors.Join(err, writer.Close(), file.Close()))
}

func (b bench) checkSample() {
	b.Push(1, 3, b.Window(0, 1)) // Both are repeats.
	b.Push(2, 2, b.Window(0, 1))
	for i, length := range []time.Duration{time.Minute + time.Second, day + time.Second, 10*day + time.Second, 101 * day} {
		b.Expect(uint64(i+1)*7000+2, b.Last(length), timing.Route, "")
	}
	scope := b.Last(101 * day)
	scope.Service = "mail"
	totals, err := b.Totals(b.Context(), query.Select{Scope: scope, Name: storetest.Inbox.Name})
	b.Must(err)
	deploys, err := b.Deploys(b.Context(), scope)
	b.Must(err)
	examples, err := b.Examples(b.Context(), b.Last(time.Hour), "")
	b.Must(err)
	var state []byte
	b.Must(b.store().State().View(b.Context(), func(tx *store.Tx) (err error) {
		state, err = tx.Get("alerts", "key")
		return err
	}))
	route, tree := totals.Rows[0], totals.Rows[1].Tree
	got := fmt.Sprintln(route.Mean(), route.Histogram.CountAbove(62500*time.Microsecond), tree.Find("db", "get").Calls, len(deploys), examples[0].Duration, string(state))
	if want := "50.5 ms 7600 12 3 1s value\n"; got != want {
		b.Errorf("the sample reads as %q, want %q", got, want)
	}
}
