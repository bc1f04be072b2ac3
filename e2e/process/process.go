// Package process builds the project's commands, and runs the collector as a process of its own.
package process

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// patience is far above any wait on a healthy machine. It only keeps a broken test from hanging.
const patience = time.Minute

var built sync.Map // From a command's name to its path.

// Binary returns the path of a command such as "timetrack", built from this checkout.
// If TIMETRACK_BINARIES names a folder, such as an unpacked release, the command comes from there instead.
func Binary(tb testing.TB, name string) string {
	tb.Helper()
	if dir := os.Getenv("TIMETRACK_BINARIES"); dir != "" {
		return filepath.Join(dir, name)
	}
	if path, ok := built.Load(name); ok {
		return path.(string)
	}
	path, err := build(name)
	if err != nil {
		tb.Fatalf("building %s: %v", name, err)
	}
	built.Store(name, path)
	return path
}

// build keeps its result in the checkout, so that the test packages link it once between them.
func build(name string) (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/timetrack/timetrack").Output()
	if err != nil {
		return "", err
	}
	checkout := strings.TrimSpace(string(listed))
	dir := filepath.Join(checkout, ".build")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	output, err := exec.Command("go", "build", "-C", checkout, "-o", path, "./cmd/"+name).CombinedOutput()
	if unlockErr := lock.Unlock(); err == nil {
		return path, unlockErr
	}
	return "", fmt.Errorf("%w\n%s", err, output)
}

// Run runs timetrack to its end, and returns all that it printed.
func Run(tb testing.TB, args ...string) (string, error) {
	tb.Helper()
	binary := Binary(tb, "timetrack")
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, binary, args...).CombinedOutput()
	return string(output), err
}

// A Collector is a running `timetrack serve`. It is killed when the test ends.
type Collector struct {
	URL     string
	Process *os.Process

	tb      testing.TB
	logPath string
	exited  chan struct{}
	err     error // From Wait; set before exited is closed.
}

// Serve starts a collector on a free loopback port, and returns when it listens.
func Serve(tb testing.TB, dataDir string, args ...string) *Collector {
	tb.Helper()
	args = append([]string{"serve", "--listen", "127.0.0.1:0", "--data", dataDir}, args...)
	c, err := Start(tb, exec.Command(Binary(tb, "timetrack"), args...))
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

var listening = regexp.MustCompile(`msg=listening url=(\S+) `)

// Start is [Serve] for any command that becomes a collector. If that ends without listening, the error has its log.
func Start(tb testing.TB, cmd *exec.Cmd) (*Collector, error) {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "collector.log"))
	if err != nil {
		return nil, err
	}
	// Through a pipe, the log is spared any limit that a test puts on the collector's files.
	cmd.Stderr = struct{ io.Writer }{log}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &Collector{Process: cmd.Process, tb: tb, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		c.err = cmd.Wait()
		_ = log.Close() // The log is only read back for messages.
		close(c.exited)
	}()
	tb.Cleanup(func() {
		if c.Kill(); tb.Failed() {
			tb.Logf("log of the collector at %s:\n%s", c.URL, c.Log())
		}
	})
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if match := listening.FindStringSubmatch(c.Log()); match != nil {
			c.URL = match[1]
			return c, nil
		}
		select {
		case <-c.exited:
			return nil, fmt.Errorf("the collector did not start (%w): %s", c.err, c.Log())
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil, fmt.Errorf("the collector is not listening after %v", patience)
}

// Log returns what the collector has logged so far.
func (c *Collector) Log() string {
	text, err := os.ReadFile(c.logPath)
	if err != nil {
		c.tb.Error(err)
	}
	return string(text)
}

// Kill ends the collector as `kill -9` does.
func (c *Collector) Kill() { _ = c.Stop(syscall.SIGKILL) }

// Stop sends a signal and waits for the end. The error is nil if the exit code was zero.
func (c *Collector) Stop(signal os.Signal) error {
	_ = c.Process.Signal(signal) // It may have ended already.
	select {
	case <-c.exited:
		return c.err
	case <-time.After(patience):
		return fmt.Errorf("the collector still runs %v after %v", patience, signal)
	}
}

// Get returns the status and body of the answer to a path such as "/healthz".
func (c *Collector) Get(path string) (int, string) {
	c.tb.Helper()
	response, err := http.Get(c.URL + path)
	if err != nil {
		c.tb.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.tb.Fatal(err)
	}
	return response.StatusCode, string(body)
}

// Requests returns how many requests of a service the collector has stored, for a range such as "since=1h".
func (c *Collector) Requests(service, timeRange string) (count uint64) {
	c.tb.Helper()
	status, body := c.Get("/api/report?service=" + service + "&" + timeRange)
	var report struct{ Routes []struct{ Count uint64 } }
	if err := json.Unmarshal([]byte(body), &report); err != nil || status != http.StatusOK {
		c.tb.Fatalf("the report answered %d: %.300s", status, body)
	}
	for _, route := range report.Routes {
		count += route.Count
	}
	return count
}
