// Package progress shows that a long command is alive, and how far it has come.
//
// A task that ends within a second prints nothing. After that, a terminal gets one
// line that is redrawn in place and wiped at the end; a file or a pipe gets a plain
// line every ten seconds.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const (
	quietFor    = time.Second
	redrawEvery = 200 * time.Millisecond
	logEvery    = 10 * time.Second
)

// A Task is one piece of work on display. It is safe for concurrent use, and a nil Task shows nothing.
type Task struct {
	label       string
	format      func(int64) string
	began       time.Time
	done, total atomic.Int64

	stop    func()
	drawing sync.WaitGroup
}

// Start begins a task of total steps, or of an unknown number if total is zero.
// The caller must call Done, and before it prints anything else. Pass the
// command's standard error: standard output is for results.
func Start(stderr io.Writer, label string, total int64) *Task {
	return start(stderr, IsTerminal(stderr), label, total, humanize.Comma)
}

// StartBytes is Start for a task that is measured in bytes.
func StartBytes(stderr io.Writer, label string, total int64) *Task {
	return start(stderr, IsTerminal(stderr), label, total, func(n int64) string { return humanize.Bytes(uint64(n)) })
}

func start(w io.Writer, terminal bool, label string, total int64, format func(int64) string) *Task {
	stopped := make(chan struct{})
	t := &Task{label: label, format: format, began: time.Now(), stop: sync.OnceFunc(func() { close(stopped) })}
	t.total.Store(total)
	t.drawing.Go(func() { t.draw(w, terminal, stopped) })
	return t
}

// Add counts n more steps as done.
func (t *Task) Add(n int64) {
	if t != nil {
		t.done.Add(n)
	}
}

// Set says how many steps are done, and of how many.
func (t *Task) Set(done, total int64) {
	if t != nil {
		t.done.Store(done)
		t.total.Store(total)
	}
}

// Write counts the bytes of p as done, for use with [io.TeeReader] and [io.MultiWriter].
func (t *Task) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

// Done ends the task. Nothing is printed once it has returned. It may be called more than once.
func (t *Task) Done() {
	if t != nil {
		t.stop()
		t.drawing.Wait()
	}
}

func (t *Task) draw(w io.Writer, terminal bool, stopped <-chan struct{}) {
	width := 0 // Of the line on the terminal. Spaces wipe it, since not every terminal knows escape codes.
	for wait := quietFor; ; {
		select {
		case <-stopped:
			if width > 0 {
				fmt.Fprint(w, "\r", strings.Repeat(" ", width), "\r")
			}
			return
		case <-time.After(wait):
		}
		line := t.line()
		if terminal {
			width = max(width, utf8.RuneCountInString(line))
			fmt.Fprintf(w, "\r%-*s", width, line)
			wait = redrawEvery
		} else {
			fmt.Fprintln(w, line)
			wait = logEvery
		}
	}
}

func (t *Task) line() string {
	done, total, elapsed := t.done.Load(), t.total.Load(), time.Since(t.began).Truncate(time.Second)
	switch {
	case total > 0:
		return fmt.Sprintf("%s: %s of %s (%d%%), %v", t.label, t.format(done), t.format(total), min(100, 100*done/total), elapsed)
	case done > 0:
		return fmt.Sprintf("%s: %s, %v", t.label, t.format(done), elapsed)
	}
	return fmt.Sprintf("%s: %v", t.label, elapsed)
}

// IsTerminal reports whether w is a terminal, or another character device.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
