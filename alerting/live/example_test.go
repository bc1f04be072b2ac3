package live_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

func ExampleReplay() {
	ctx, now := context.Background(), time.Now().Truncate(time.Minute)
	dir, err := os.MkdirTemp("", "timetrack")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary folder.
	timings, err := store.Open(dir, store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer timings.Close()
	w := &timing.Window{Source: timing.Source{Service: "mail"}, End: now.Add(-2 * time.Minute)}
	w.At(timing.Key{Kind: timing.Route, Name: "GET /inbox"}).ObserveN(2*time.Second, 100)
	rule := live.Rule{Target: live.Target{Route: "GET /*"}}
	if err := errors.Join(timings.Import(ctx, w), rule.When.UnmarshalText([]byte("p95 > 300ms"))); err != nil {
		log.Fatal(err)
	}

	setting := live.Setting{Source: query.New(timings), Location: time.UTC}
	alerts, err := live.Replay(ctx, live.Options{Rules: []live.Rule{rule}}, setting, query.Range{From: now.Add(-5 * time.Minute), To: now}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(alerts[0].Finding.Headline)
	// Output: GET /inbox: p95 is 2 s over the last 5 min (the rule is p95 > 300 ms)
}
