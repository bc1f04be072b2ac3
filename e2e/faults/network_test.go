//go:build linux

package faults

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/e2e/process"
	"github.com/timetrack/timetrack/tracker/timing"
)

var outage = flag.Duration("outage", 2*time.Second, "how long TestCollectorAway lasts; it is always 360 of the Tracker's intervals")

func between(from, to time.Time) string {
	return "from=" + from.UTC().Format(time.RFC3339) + "&to=" + to.UTC().Format(time.RFC3339)
}

func TestCollectorAway(t *testing.T) {
	dir := t.TempDir()
	c := process.Serve(t, dir)
	net := new(network).start(t, c)
	app := startApp(t, net.URL, *outage/360)
	app.serve(t, 20)
	must(t, c.Stop(syscall.SIGTERM))

	began := time.Now()
	time.Sleep(*outage / 2)
	middle, servedByMiddle := time.Now(), app.served.Load()
	time.Sleep(*outage / 2)
	app.serve(t, 20)

	c = process.Serve(t, dir)
	net.collector.Store(c)
	served := app.finish(t)
	wantStored(t, c, "app", served)
	// Merged windows blur the middle, and an outage of a few slots is too short to tell its halves apart.
	firstHalf := c.Requests("app", between(began.Add(-time.Minute), middle))
	if *outage >= 5*time.Minute && (firstHalf < servedByMiddle*3/4 || firstHalf > servedByMiddle*5/4) {
		t.Error("the requests are not filed under their own time")
	}
	t.Logf("away for %v: %d requests served; of the %d in the first half, %d are filed there", *outage, served, servedByMiddle, firstHalf)
}

func TestAnHourOldPushIsFiledUnderItsOwnTime(t *testing.T) {
	c, s := process.Serve(t, t.TempDir()), newSender("mail")
	then := time.Now().Add(-time.Hour)
	s.mustPush(t, c.URL, 3, time.Now())
	s.mustPush(t, c.URL, 5, then)
	if got := c.Requests("mail", between(then.Add(-time.Minute), then.Add(time.Minute))); got != 5 {
		t.Errorf("%d requests are filed an hour ago, want 5", got)
	}
	wantStored(t, c, "mail", 8)
}

func TestReplyLostAfterTheCommit(t *testing.T) {
	c := process.Serve(t, t.TempDir())
	var replies atomic.Int64
	net := (&network{loseReply: func() bool { n := replies.Add(1); return n == 1 || n == 2 || n == 4 }}).start(t, c)
	app := startApp(t, net.URL, 20*time.Millisecond)
	eventually(t, "three replies are lost", func() bool {
		app.serve(t, 5)
		return app.tracker.Flush(t.Context()) == nil && replies.Load() > 4
	})
	wantStored(t, c, "app", app.finish(t))
}

func TestSenderClockWrongByADay(t *testing.T) {
	for _, wrong := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		c := process.Serve(t, t.TempDir())
		net := (&network{alter: func(data []byte) []byte {
			push, err := timing.DecodePush(data)
			if err != nil {
				t.Error(err)
				return data
			}
			push.SentAt = push.SentAt.Add(wrong)
			for _, w := range push.Windows {
				w.Start, w.End = w.Start.Add(wrong), w.End.Add(wrong)
			}
			return push.Append(nil)
		}}).start(t, c)
		app := startApp(t, net.URL, 20*time.Millisecond)
		app.serve(t, 50)
		if served, stored := app.finish(t), c.Requests("app", "since=5m"); stored != served {
			t.Errorf("with a clock wrong by %v, %d of %d requests are filed in the last minutes", wrong, stored, served)
		}
	}
}

func TestSlowAndHalfOpenClients(t *testing.T) {
	// There are more clients than the collector may open files.
	c, err := process.Start(t, exec.Command("sh", "-c", `ulimit -n 256 && exec "$@"`, "sh", process.Binary(t, "timetrack"),
		"serve", "--listen", "127.0.0.1:0", "--data", t.TempDir(), "--config", configFile(t, "limits: {request_timeout: 2s}")))
	must(t, err)
	app := startApp(t, c.URL, 20*time.Millisecond)
	head := "POST /v1/push HTTP/1.1\r\nHost: localhost\r\nTimetrack-Service: slow\r\n"
	openings := []string{
		"",
		head,
		head + "Content-Length: 8000000\r\n\r\nTTPU",
		head + "Transfer-Encoding: chunked\r\n\r\n4\r\nTTPU\r\n",
		"POST /beacon HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n{",
	}
	var clients []net.Conn
	for i := range 300 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
		must(t, err)
		defer conn.Close()
		fmt.Fprint(conn, openings[i%len(openings)])
		clients = append(clients, conn)
	}
	stopDripping := repeat(t, 100*time.Millisecond, func() {
		for i := 1; i < len(clients); i += len(openings) {
			fmt.Fprint(clients[i], "X-Drip: 1\r\n")
		}
	})
	s := newSender("mail")
	for range 5 {
		s.push(c.URL, 10, time.Now())
	}
	if s.acked.Load() == 0 {
		t.Error("no push got through while the slow clients were connected")
	}
	for i, conn := range clients {
		must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatalf("the collector keeps a client that sent %q", openings[i%len(openings)])
		}
	}
	stopDripping()
	wantStored(t, c, "mail", s.settle(t, c.URL))
	wantStored(t, c, "app", app.finish(t))
	if status, _ := c.Get("/healthz"); status != http.StatusOK || strings.Contains(c.Log(), "too many open files") {
		t.Error("the collector ran out of files, or /healthz answers", status)
	}
}
