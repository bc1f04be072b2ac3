package timing

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func recursiveReport() *Report {
	r := &Request{Route: "GET /r"}
	r.add(0, "", 0, 100e6)
	outer := r.add(0, "pkg.walk", 10e6, 90e6)
	r.add(r.add(outer, "pkg.walk", 20e6, 60e6), "=cmd;x", 30e6, 40e6)
	w := foldAll(r, r)
	w.Service = "mail"
	return NewReport(w)
}

func TestFlatListCountsRecursionOnce(t *testing.T) {
	report := recursiveReport()
	walk := report.Functions[0]
	if walk.Name != "pkg.walk" || walk.Calls != 4 || walk.Self != 0.14 || walk.Total != 0.16 || walk.Percent != 70 || walk.Max != 0.08 {
		t.Errorf("the first row is %+v", walk)
	}
	if err := report.FocusOn("walk"); err != nil {
		t.Fatal(err)
	}
	want := &Focus{
		Name:    "pkg.walk",
		Callers: []Edge{{"mail", "GET /r", 2, 0.16}, {"mail", "pkg.walk", 2, 0.08}},
		Callees: []Edge{{"mail", "pkg.walk", 2, 0.08}, {"mail", "=cmd;x", 2, 0.02}},
	}
	if !reflect.DeepEqual(report.Focus, want) {
		t.Errorf("focus is %+v, want %+v", report.Focus, want)
	}
	if err := report.FocusOn("nothing"); err == nil {
		t.Error("an unknown function has a focus")
	}
}

func TestReportFormats(t *testing.T) {
	for format, want := range map[string]string{
		"text":   "         2    1.00   80.0 ms    160 ms   80.0   80.0 ms   80.0 ms    pkg.walk\n",
		"json":   `"name":"pkg.walk","calls":2,"errors":0,"total_seconds":0.16,"self_seconds":0.08,"share_seconds":0.08`,
		"csv":    "mail,'=cmd;x,function,2,0,0.02,0.02,10,0.01,",
		"folded": "mail;GET /r;pkg.walk;pkg.walk;=cmd,x 20000000\n",
	} {
		var out bytes.Buffer
		if err := ReportFormats[format].Write(recursiveReport(), &out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %q (error %v):\n%s", format, want, err, &out)
		}
	}
}

func TestReportLeavesOutRoutesThatWereOnlyUnderWay(t *testing.T) {
	w := new(Window)
	w.At(Key{Kind: Route, Name: "GET /"}).Peaks.Raise(InFlight, 1)
	w.At(Key{Kind: Route, Name: "worker"}).Peaks.Raise(InFlight, 1)
	w.At(Key{Kind: Tree, Name: "worker"}).Tree.Child("", "task").Calls++
	if routes := NewReport(w).Routes; len(routes) != 1 || routes[0].Route != "worker" {
		t.Errorf("the report has %+v, want only the worker", routes)
	}
}
