package progress

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dustin/go-humanize"
)

func TestWhatIsShown(t *testing.T) {
	for name, c := range map[string]struct {
		terminal    bool
		done, total int64
		lasts       time.Duration
		want        string
	}{
		"a quick task":      {true, 1, 2, 900 * time.Millisecond, ""},
		"nothing to count":  {false, 0, 0, 2 * time.Second, "fill: 1s\n"},
		"no total":          {false, 1200, 0, 12 * time.Second, "fill: 1,200, 1s\nfill: 1,200, 11s\n"},
		"a total":           {false, 1, 4, 2 * time.Second, "fill: 1 of 4 (25%), 1s\n"},
		"redrawn and wiped": {true, 0, 0, 1300 * time.Millisecond, "\rfill: 1s\rfill: 1s\r        \r"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				task := start(&out, c.terminal, "fill", c.total, humanize.Comma)
				task.Add(c.done)
				time.Sleep(c.lasts)
				task.Done()
				task.Done()
				if out.String() != c.want {
					t.Errorf("shown %q, want %q", out.String(), c.want)
				}
			})
		})
	}
}

func TestBytesAreCountedAsTheyPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		task := StartBytes(&out, "copy", 0)
		task.Set(1000, 4000)
		if _, err := io.WriteString(task, strings.Repeat("x", 1000)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
		task.Done()
		if want := "copy: 2.0 kB of 4.0 kB (50%), 1s\n"; out.String() != want {
			t.Errorf("shown %q, want %q", out.String(), want)
		}
	})
}
