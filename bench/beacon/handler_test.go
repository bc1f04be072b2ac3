//go:build unix

package beacon_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/beacon"
	"github.com/timetrack/timetrack/beacon/geo"
	"github.com/timetrack/timetrack/tracker/timing"
)

// serverVariable makes this test binary a server, so that its CPU time is apart from the load's. It lists the address
// files, or holds "empty" for the empty handler.
const serverVariable = "BEACON_BENCH_SERVER"

func TestMain(m *testing.M) {
	if files := os.Getenv(serverVariable); files != "" {
		serve(filepath.SplitList(files))
		return
	}
	m.Run()
}

// A reading is what a server has spent and counted so far.
type reading struct {
	URL           string
	CPU           time.Duration
	Loads, Losses uint64
}

// serve answers each line of its standard input with a reading, until that ends.
func serve(files []string) {
	var loads, losses atomic.Uint64
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	flush := func() {}
	if files[0] != "empty" {
		options := beacon.Options{Services: []string{"*"}, TrustedProxies: []string{"127.0.0.1"}, Geo: geo.Options{Table: files[0], Databases: files[1:]}}
		beacons, err := beacon.New(options, func(w *timing.Window) {
			for key, series := range w.Series {
				if key.Kind == timing.Loss {
					losses.Add(series.Count)
				} else if key.Detail == "load" && strings.HasPrefix(key.Group, "DE Region") {
					loads.Add(series.Count)
				}
			}
		})
		if err != nil {
			log.Fatal(err)
		}
		handler, flush = beacons, beacons.Flush
	}
	server := httptest.NewServer(handler)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "flush" {
			flush()
		}
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			log.Fatal(err)
		}
		now := reading{server.URL, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), loads.Load(), losses.Load()}
		if err := json.NewEncoder(os.Stdout).Encode(now); err != nil {
			log.Fatal(err)
		}
	}
}

func startServer(b *testing.B, files ...string) (read func(command string) reading) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), serverVariable+"="+strings.Join(files, string(filepath.ListSeparator)), "GOMAXPROCS=1")
	cmd.Stderr = os.Stderr
	ask, _ := cmd.StdinPipe()
	answers, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		ask.Close()
		_ = cmd.Wait()
	})
	decoder := json.NewDecoder(answers)
	return func(command string) (now reading) {
		fmt.Fprintln(ask, command)
		if err := decoder.Decode(&now); err != nil {
			b.Fatal(err)
		}
		return now
	}
}

// BenchmarkHandler sends the same requests over loopback to the beacon's handler and to an empty one, in short turns, and
// compares the CPU time of their processes, each on one thread. It fails unless every beacon was counted, with its region.
func BenchmarkHandler(b *testing.B) {
	const warmUp, turns, viewsPerTurn = 4, 32, 3200
	files := writeAddressFiles(b)
	for _, resources := range []int{10, 30, 100} {
		b.Run(fmt.Sprint(resources, "-resources"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			views := make([][2][]byte, (warmUp+turns)*viewsPerTurn)
			for i := range views {
				views[i][0], views[i][1] = viewRequests(random, resources)
			}
			empty, ours := startServer(b, "empty"), startServer(b, files...)
			takeTurns := func(views [][2][]byte) (reading, reading) {
				for turn := range slices.Chunk(views, viewsPerTurn) {
					sendAll(b, empty("").URL, turn)
					sendAll(b, ours("").URL, turn)
				}
				return empty(""), ours("flush")
			}
			emptyBefore, before := takeTurns(views[:warmUp*viewsPerTurn])
			emptyAfter, after := takeTurns(views[warmUp*viewsPerTurn:])
			if after.Loads != uint64(len(views)) || after.Losses != 0 {
				b.Fatalf("counted %d loads and %d losses, want %d and none", after.Loads, after.Losses, len(views))
			}
			const beacons = 2 * turns * viewsPerTurn
			emptyRate, ourRate := beacons/(emptyAfter.CPU-emptyBefore.CPU).Seconds(), beacons/(after.CPU-before.CPU).Seconds()
			b.ReportMetric(ourRate, "beacons/cpu-s")
			b.ReportMetric(emptyRate, "empty/cpu-s")
			b.ReportMetric(100*ourRate/emptyRate, "%-of-empty")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func sendAll(b *testing.B, url string, views [][2][]byte) {
	const connections = 32
	var sending sync.WaitGroup
	for share := range slices.Chunk(views, len(views)/connections) {
		sending.Go(func() {
			if err := send(strings.TrimPrefix(url, "http://"), share); err != nil {
				b.Error(err)
			}
		})
	}
	sending.Wait()
}

func send(address string, views [][2][]byte) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	var request []byte
	answer := make([]byte, len("HTTP/1.1 204 No Content\r\nDate: "+http.TimeFormat+"\r\n\r\n"))
	for _, view := range views {
		id := fmt.Appendf(nil, "%020d", rand.Uint64())
		for _, template := range view {
			request = append(request[:0], template...)
			copy(request[bytes.Index(request, []byte(idSlot)):], id)
			if _, err := conn.Write(request); err != nil {
				return err
			}
			if _, err := io.ReadFull(conn, answer); err != nil || !bytes.HasPrefix(answer, []byte("HTTP/1.1 204")) {
				return fmt.Errorf("answer %q: %w", answer, err)
			}
		}
	}
	return nil
}
