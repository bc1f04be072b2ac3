package beacon_test

// Ways in which browser timing is known to go wrong, as the handler meets them. e2e/beacon has the script's side.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/timetrack/timetrack/beacon"
	"github.com/timetrack/timetrack/beacon/pagemetric"
)

func TestAnImpossibleValueCostsOnlyItself(t *testing.T) {
	for _, value := range []string{"-12", "0", "600201", "-1400000000000", "1400000000000", "NaN", "Infinity", "1e3", "", "1.2.3", "٣"} {
		r := newRig(t, beacon.Options{})
		r.wantStatus(r.post(r.view("/", "ttfb|"+value, "load|900")), http.StatusNoContent)
		r.want(key("/", "ttfb"))
		r.want(key("/", "load"), 900)
		r.wantLoss("impossible value", 1)
	}
}

func TestAPrerenderedPageMayHaveNoWait(t *testing.T) {
	r := newRig(t, beacon.Options{})
	r.post(report("view|a|0|prerender||5200", "page|/", "ttfb|0", "lcp|100"))
	r.want(key("/", "ttfb", "navigation", "prerender"), 0)
}

func TestSampledViewsAreMarkedAndCannotWeighMore(t *testing.T) {
	r := newRig(t, beacon.Options{})
	for i, share := range []string{"100000", "100000", "400000", "", "0", "-1", "1000001", "half"} {
		r.post(report(fmt.Sprintf("view|v%d|0|navigate|f|9000", i), "site||||"+share, "page|/", "load|1", "lcp|1"))
	}
	for _, metric := range []string{"load", "lcp"} {
		series := r.want(key("/", metric), 1, 1, 1, 1, 1, 1, 1, 1)
		if got := pagemetric.SampleShare(series); math.Abs(got-5.6/8) > 1e-9 {
			t.Errorf("%s: share = %v, want %v", metric, got, 5.6/8)
		}
	}
	if got := pagemetric.SampleLabel(r.window().At(key("/", "load", "device", "desktop"))); got != "70% sample" {
		t.Errorf("the loads of one device are labelled %q", got)
	}
}

var revisions = []string{
	report("view|a|1|navigate||9000", "page|/", "inp|400|button#slow", "cls|50"),
	report("view|a|2|navigate||9500", "page|/", "inp|200|button#next|again"),
	report("view|a|3|navigate|f|9900", "page|/", "cls|80||again"),
}

func TestTheLastReportOfAViewWinsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		r := newRig(t, beacon.Options{})
		for _, i := range random.Perm(2 * len(revisions)) { // Each arrives twice.
			r.post(revisions[i/2])
		}
		r.handler.Close()
		r.want(key("/", "cls"), 80)
		// Only a revision that trails both the first value and the view's end comes too late, and is counted as such.
		if r.window().At(key("/", "inp", "element", "button#slow")).Count == 1 {
			r.want(key("/", "inp"), 400)
			r.wantLoss("update came too late", 1)
		} else {
			r.want(key("/", "inp"), 200)
			r.wantLoss("update came too late", 0)
		}
		r.wantLoss("report repeated", 3)
	}
}

func TestAValueCanFallAndIsCountedAsTheViewEnds(t *testing.T) {
	r := newRig(t, beacon.Options{})
	r.post(revisions[0])
	r.post(revisions[1])
	r.want(key("/", "inp"))
	r.post(revisions[2])
	r.want(key("/", "inp", "element", "button#next"), 200)
}

func TestAHiddenTabIsCountedAfterTheHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, beacon.Options{})
		r.post(revisions[0])
		time.Sleep(time.Minute)
		r.want(key("/", "inp"), 400)
		r.post(revisions[1])
		time.Sleep(time.Minute)
		r.want(key("/", "inp"), 400)
		r.wantLoss("update came too late", 1)
	})
}

func TestAViewCountsOnceAcrossInstances(t *testing.T) {
	first, second := newRig(t, beacon.Options{}), newRig(t, beacon.Options{})
	first.post(revisions[0])
	second.post(revisions[1])
	second.post(revisions[2])
	first.handler.Close()
	second.handler.Close()
	first.want(key("/", "inp"), 400)
	second.want(key("/", "inp"))
}

func TestAnyContentTypeIsRead(t *testing.T) {
	r := newRig(t, beacon.Options{})
	for _, contentType := range []string{"text/plain;charset=UTF-8", "application/json", "application/x-www-form-urlencoded"} {
		response := r.post(r.view("/", "load|1"), "Content-Type: "+contentType, "Origin: http://localhost:3000")
		if response.Header().Get("Access-Control-Allow-Origin") != "*" {
			t.Error("a page of another origin may not read the answer")
		}
	}
	r.want(key("/", "load"), 1, 1, 1)
}

func TestForwardingHeadersCountOnlyFromListedProxies(t *testing.T) {
	r := newRig(t, beacon.Options{
		TrustedProxies: []string{"10.0.0.0/8"},
		Geo:            table(t, "10.0.0.0/8,Datacentre,Own\n192.0.2.0/24,North,Acme\n198.51.100.0/24,South,Claimed\n"),
	})
	r.post(r.view("/", "load|1"), "Peer: 10.0.0.1:80", "X-Forwarded-For: 198.51.100.1, 192.0.2.9:4711")
	r.post(r.view("/", "load|2"), "Peer: 192.0.2.9:80", "X-Forwarded-For: 198.51.100.1")
	r.post(r.view("/", "load|3"), "Peer: 10.0.0.1:80")
	r.want(key("/", "load", "network", "North | Acme"), 1)
	r.want(key("/", "load", "network", pagemetric.Network("", "")), 2, 3)
}

func TestSaysSoWhenMostBeaconsComeThroughAnUnlistedProxy(t *testing.T) {
	r := newRig(t, beacon.Options{})
	post := func(n int, headers ...string) {
		for range n {
			r.post(r.view("/", "load|1"), headers...)
		}
	}
	post(6)
	post(4, "Peer: 172.16.0.3:80", "X-Forwarded-For: 192.0.2.77")
	if log := r.logged(); log != "" || r.handler.Health() != nil {
		t.Fatalf("warned of a minority: %s", log)
	}
	post(4, "Peer: 172.16.0.3:80", "X-Forwarded-For: 192.0.2.77")
	r.handler.Flush()
	if log := r.logged(); strings.Count(log, "172.16.0.3 that is not listed in trusted_proxies") != 1 || r.handler.Health() == nil {
		t.Errorf("want one warning that names the proxy, got: %s", log)
	}
	r.wantLoss("client hidden by a proxy that is not listed", 4)
}

const (
	headless  = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/140.0.0.0 Safari/537.36"
	googlebot = "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/MMB29P) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	mac       = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Safari/605.1.15"
	iphone    = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Mobile/15E148 Safari/604.1"
	// The maker of this phone has "bot" in its name.
	cubot = "Mozilla/5.0 (Linux; Android 10; CUBOT_X30) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36"
	pixel = "Mozilla/5.0 (Linux; Android 14; Google Pixel 8 Build/AP2A; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/140.0.0.0 Mobile Safari/537.36"
)

func TestBotsAreLeftOutAndCounted(t *testing.T) {
	const loopback, outside = "Peer: 127.0.0.1:5000", "Peer: 192.0.2.1:5000"
	for _, test := range []struct {
		name, agent, flags string
		headers            []string
		countBots, counted bool
	}{
		{"crawler", googlebot, "", []string{outside}, false, false},
		{"crawler on loopback", googlebot, "", []string{loopback}, false, false},
		{"headless", headless, "", []string{outside}, false, false},
		{"webdriver", chrome, "a", []string{outside}, false, false},
		{"first try on loopback", headless, "a", []string{loopback}, false, true},
		{"first try into a container", headless, "a", []string{"Peer: 172.17.0.1:5000", "Origin: http://localhost:8080"}, false, true},
		{"outsider through a proxy on loopback", headless, "a", []string{loopback, "X-Forwarded-For: 192.0.2.1"}, false, false},
		{"asked for", headless, "a", []string{outside}, true, true},
		{"phone named like a bot", cubot, "", []string{outside}, false, true},
		{"phone named like a crawler's owner", pixel, "", []string{outside}, false, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, beacon.Options{CountBots: test.countBots})
			r.post(report("view|a|0|navigate|"+test.flags+"|900", "page|/", "load|1"), append(test.headers, "User-Agent: "+test.agent)...)
			if test.counted {
				r.want(key("/", "load", "browser", "Chrome"), 1)
			} else {
				r.want(key("/", "load"))
				r.wantLoss("bot", 1)
			}
		})
	}
}

func TestAnIPadIsNotAMac(t *testing.T) {
	r := newRig(t, beacon.Options{})
	r.post(report("view|a|0|navigate||900", "page|/", "load|1"), "User-Agent: "+mac)
	r.post(report("view|b|0|navigate|t|900", "page|/", "load|2"), "User-Agent: "+mac)
	r.post(report("view|c|0|navigate|t|900", "page|/", "load|4"), "User-Agent: "+iphone)
	r.post(report("view|d|0|navigate|t|900", "page|/", "load|8"), "User-Agent: "+chrome)
	r.want(key("/", "load", "device", "desktop"), 1, 8)
	r.want(key("/", "load", "device", "tablet"), 2)
	r.want(key("/", "load", "device", "mobile"), 4)
}

func TestNothingPersonalIsKept(t *testing.T) {
	r := newRig(t, beacon.Options{})
	r.post(r.view("/reset/9f8e7d6c5b4a39281706?email=ann@mail.example#secret", "load|1", "lcp|1|img#user-58213", "inp|1|li.ann@mail.example",
		"cls|1|row 58213", "fetch|//ann:secret@api.example/u/58213?key=secret||5", "fetch||GET /a?key=secret|5",
		"timer|open ann@mail.example 58213|5", "timer|https://a.example/b?key=secret|5", "host|ann:secret@cdn.example|0|0|0|0|0|5"),
		"Peer: 192.0.2.77:5000", "Referer: http://app.example/?key=secret", "Cookie: id=secret")
	r.want(key("/reset/{id}", "load"), 1)
	kept := string(r.window().Encode().Body) + fmt.Sprint(r.window().Keys()) + r.logged()
	for _, personal := range []string{"9f8e7d", "ann", "secret", "58213", "192.0.2.77"} {
		if strings.Contains(kept, personal) {
			t.Errorf("%q was kept in %v", personal, r.window().Keys())
		}
	}
}

func TestWindowsAreStampedOnArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, beacon.Options{})
		time.Sleep(time.Minute + time.Second)
		arrival := time.Now()
		r.post(report("view|a|0|navigate||604800000", "page|/", "load|900")) // From a tab that slept for a week.
		if w := r.window(); w.Start.After(arrival) || w.End.Before(arrival) || w.End.Sub(w.Start) > 2*time.Second {
			t.Errorf("a report of %v is filed from %v to %v", arrival, w.Start, w.End)
		}
		r.want(key("/", "load"), 900)
	})
}

func TestACachedPageKeepsItsRouteButNotItsServerTime(t *testing.T) {
	r := newRig(t, beacon.Options{})
	post := func(id string, took int, answered time.Duration, waited int) {
		r.post(report("view|"+id+"|0|navigate||1000", "page|/news||GET /news", "load|900",
			fmt.Sprintf("server|%d|%d|%d", took, time.Now().Add(-answered).UnixMilli(), waited)))
	}
	post("fresh", 15, time.Second, 20)
	post("longer than the wait", 800, time.Second, 20)
	post("answered before the page began", 10, time.Hour, 20)
	r.want(key("GET /news", "load"), 900, 900, 900)
	r.want(key("GET /news", "server"), 15)
	r.wantLoss("server time from a cached response", 2)
}
