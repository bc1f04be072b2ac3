package push

import (
	"fmt"
	"testing"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

func TestRoutesKeepTheirNamesWhenLargeWindowsMerge(t *testing.T) {
	const routes = 1000
	var b backlog
	for i := range 2 {
		w := &timing.Window{Start: time.Unix(int64(i), 0), End: time.Unix(int64(i+1), 0)}
		for j := range maxMergedSeries * 2 / 3 {
			key := timing.Key{Kind: timing.Function, Name: fmt.Sprint(i, "/", j)}
			if j < routes {
				key.Kind = timing.Route
			}
			w.At(key).Observe(time.Millisecond)
		}
		b.add(w)
	}
	b.mergeShortest()
	var merged timing.Window
	for _, p := range b.intervals[0] {
		w, err := p.Decode()
		if err != nil {
			t.Fatal(err)
		}
		merged.Merge(w)
	}
	named := 0
	for key := range merged.Series {
		if key.Kind == timing.Route && key.Name != timing.Other {
			named++
		}
	}
	if named != 2*routes {
		t.Errorf("%d routes kept their names, want %d", named, 2*routes)
	}
}
