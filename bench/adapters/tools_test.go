package adapters

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/trackertest"
)

// BenchmarkTrackertest times one whole test: a Tracker, a request that makes some calls, an assertion and the cleanup.
func BenchmarkTrackertest(b *testing.B) {
	for _, calls := range []int{20, 20_000} {
		b.Run(fmt.Sprint(calls, "-calls"), func(b *testing.B) {
			for b.Loop() {
				test := &oneTest{TB: b}
				trackertest.Run(test, func(ctx context.Context) {
					for range calls {
						_, span := tracker.Backend(ctx, "IndexServer", "Get")
						span.End()
					}
				}).Calls("IndexServer").Exactly(calls)
				test.cleanup()
			}
		})
	}
}

// A oneTest leaves its cleanup to the benchmark's loop.
type oneTest struct {
	testing.TB
	cleanup func()
}

func (t *oneTest) Cleanup(f func()) { t.cleanup = f }

// BenchmarkTrackvet runs the command on a copy of a real module: gRPC, in the version that this module requires.
func BenchmarkTrackvet(b *testing.B) {
	run := func(dir, program string, args ...string) string {
		command := exec.Command(program, args...)
		command.Dir, command.Stderr = dir, os.Stderr
		out, err := command.Output()
		check(b, err)
		return strings.TrimSpace(string(out))
	}
	trackvet, module := filepath.Join(b.TempDir(), "trackvet"), b.TempDir()
	run("../..", "go", "build", "-o", trackvet, "./cmd/trackvet")
	check(b, os.CopyFS(module, os.DirFS(run(".", "go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/grpc"))))

	for _, mode := range []string{"add", "remove"} {
		began := time.Now()
		var functions int
		_, err := fmt.Sscanf(run(module, trackvet, mode, "./..."), "changed %d", &functions)
		check(b, err)
		b.ReportMetric(time.Since(began).Seconds(), mode+"-s")
		b.ReportMetric(float64(functions), mode+"-functions")
	}
	b.ReportMetric(0, "ns/op")
}
