package rpc_test

import (
	"testing"

	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker/timing"
	"github.com/timetrack/timetrack/tracker/trackertest"
)

func TestEndCountsAPanicAndLetsItPass(t *testing.T) {
	tracker := trackertest.New(t)
	defer func() {
		thrown, route := recover(), tracker.Totals().At(timing.Key{Kind: timing.Route, Name: "RETR"})
		if thrown != "boom" || route.Errors != 1 {
			t.Errorf("recovered %v, with %d errors counted", thrown, route.Errors)
		}
	}()
	var err error
	_, span := tracker.Entry(t.Context(), "RETR")
	defer rpc.End(span, &err)
	panic("boom")
}
