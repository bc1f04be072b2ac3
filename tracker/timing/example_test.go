package timing_test

import (
	"fmt"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// Two calls overlap for 20 ms of a request. They split that time, so the shares add up to the request's duration.
func ExampleFolder() {
	const ms = int64(time.Millisecond)
	paths := timing.NewPaths()
	var folder timing.Folder
	folder.Add(&timing.Request{Route: "inbox", Spans: []timing.Span{
		{Path: timing.RootPath, End: 100 * ms},
		{Path: paths.Named(timing.RootPath, "IndexServer", "Get"), Start: 10 * ms, End: 50 * ms},
		{Path: paths.Named(timing.RootPath, "Account", "Find"), Start: 30 * ms, End: 90 * ms},
	}})
	tree := folder.Cut(time.Now()).At(timing.Key{Kind: timing.Tree, Name: "inbox"}).Tree
	for path := range tree.Walk() {
		call := path[len(path)-1]
		fmt.Printf("%s: total %v, share %v\n", call.Label(), call.Total, call.Share)
	}
	// Output:
	// inbox: total 100 ms, share 20.0 ms
	// IndexServer.Get: total 40.0 ms, share 30.0 ms
	// Account.Find: total 60.0 ms, share 50.0 ms
}
