// Package otlp_test sends the same simulated traces to a TimeTrack collector and to an OpenTelemetry Collector with
// the spanmetrics connector, and measures each process's CPU time.
package otlp_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/timetrack/timetrack/collector/otlp"
	"github.com/timetrack/timetrack/e2e/process"
)

const senders = 4

var withPeer = flag.Bool("peer", true, "run the OpenTelemetry Collector too")

// A form is how batches travel. All but the last go over HTTP/1.1.
type form int

const (
	asProtobuf form = iota
	asGzip
	asJSON
	asGRPC
)

type load struct {
	name string
	shape
	form                 form
	batch, spans, rounds int
}

// SDKs send batches of 512 spans, and a Collector in between sends 8,192.
var loads = []load{
	{"512", usual, asProtobuf, 512, 1 << 21, 3},
	{"8192", usual, asProtobuf, 8192, 1 << 21, 1},
	{"grpc", usual, asGRPC, 512, 1 << 20, 1},
	{"gzip", usual, asGzip, 512, 1 << 20, 1},
	{"json", usual, asJSON, 512, 1 << 20, 1},
	{"deep", deep, asProtobuf, 512, 1 << 20, 1},
	{"5000-routes", manyRoutes, asProtobuf, 512, 1 << 20, 1},
	{"long-names", longNames, asProtobuf, 512, 1 << 20, 1},
}

// BenchmarkOTLP counts each process's whole life, so TimeTrack pays for folding and storing every tree.
func BenchmarkOTLP(b *testing.B) {
	for _, l := range loads {
		b.Run(l.name, func(b *testing.B) {
			batches := l.newBatches(b)
			var ours, peers time.Duration
			for b.Loop() {
				for range l.rounds { // In turns, since the machine's speed drifts.
					if ours += cpuTime(l.runTimeTrack(b, batches)); *withPeer {
						peers += cpuTime(l.runPeer(b, batches))
					}
				}
			}
			spans := float64(b.N * l.rounds * l.spans)
			if b.ReportMetric(spans/ours.Seconds(), "timetrack-spans/CPU-s"); *withPeer {
				b.ReportMetric(spans/peers.Seconds(), "otelcol-spans/CPU-s")
				b.ReportMetric(peers.Seconds()/ours.Seconds(), "ratio")
			}
		})
	}
}

func cpuTime(state *os.ProcessState) time.Duration { return state.UserTime() + state.SystemTime() }

func (l load) send(b *testing.B, address string, batches [][]byte) {
	var all errgroup.Group
	for sender := range senders {
		all.Go(func() error {
			var own [][]byte
			for i := sender; i < len(batches); i += senders {
				own = append(own, batches[i])
			}
			if l.form == asGRPC {
				return call(b.Context(), address, own)
			}
			return l.post(address, own)
		})
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
}

func (l load) post(address string, batches [][]byte) error {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for _, batch := range batches {
		request, err := http.NewRequest(http.MethodPost, "http://"+address+otlp.HTTPPath, bytes.NewReader(batch))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		if l.form == asJSON {
			request.Header.Set("Content-Type", "application/json")
		}
		if l.form == asGzip {
			request.Header.Set("Content-Encoding", "gzip")
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		reply, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", response.Status, reply)
		}
	}
	return nil
}

func call(ctx context.Context, address string, batches [][]byte) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, batch := range batches {
		if err := conn.Invoke(ctx, otlp.GRPCPath, batch, nil, grpc.ForceCodec(encoded{})); err != nil {
			return err
		}
	}
	return nil
}

// encoded is a gRPC codec for requests that are protobuf already.
type encoded struct{}

func (encoded) Name() string                        { return "proto" }
func (encoded) Marshal(message any) ([]byte, error) { return message.([]byte), nil }
func (encoded) Unmarshal([]byte, any) error         { return nil }

func (l load) runTimeTrack(b *testing.B, batches [][]byte) *os.ProcessState {
	dir := b.TempDir()
	cmd := exec.Command(process.Binary(b, "timetrack"), "serve", "--data", dir, "--listen", "127.0.0.1:0")
	collector, err := process.Start(b, cmd)
	if err != nil {
		b.Fatal(err)
	}
	l.send(b, strings.TrimPrefix(collector.URL, "http://"), batches)
	b.ReportMetric(collector.Usage().Peak, "timetrack-peak-MB")
	if err := collector.Stop(syscall.SIGTERM); err != nil {
		b.Fatal(err)
	}
	collector = process.Serve(b, dir)
	defer collector.Kill()
	if got := collector.Requests("shop", "since=1h"); got != uint64(l.spans/l.spansPerTrace()) {
		b.Fatalf("%d requests are stored", got)
	}
	return cmd.ProcessState
}

const peerConfig = `yaml:
receivers: {otlp: {protocols: {%s: {endpoint: "%s"}}}}
connectors: {spanmetrics: {histogram: {exponential: {max_size: 160}}}}
exporters: {nop: {}}
service:
  telemetry: {metrics: {level: none}, logs: {level: error}}
  pipelines:
    traces: {receivers: [otlp], exporters: [spanmetrics]}
    metrics: {receivers: [spanmetrics], exporters: [nop]}`

var peerBinary = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "timetrack", "bin", "otelcol")
	if output, err := exec.Command("go", "build", "-C", "testdata/otelcol", "-o", binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return binary, nil
})

func (l load) runPeer(b *testing.B, batches [][]byte) *os.ProcessState {
	binary, err := peerBinary()
	if err != nil {
		b.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	protocol := "http"
	if l.form == asGRPC {
		protocol = "grpc"
	}
	cmd := exec.CommandContext(b.Context(), binary, "--config", fmt.Sprintf(peerConfig, protocol, address))
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	for range 200 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	l.send(b, address, batches)
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		b.Fatal(err)
	}
	return cmd.ProcessState
}
