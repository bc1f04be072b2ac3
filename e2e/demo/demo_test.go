package demo

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/e2e/process"
)

// A demo is a running `timetrack demo`, with a folder of its own for temporary files.
type demo struct {
	*exec.Cmd
	temporary string
	mu        sync.Mutex
	printed   bytes.Buffer
}

func (d *demo) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.printed.Write(p)
}

func (d *demo) output() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.printed.String()
}

func start(t *testing.T, args ...string) *demo {
	d := &demo{temporary: t.TempDir()}
	d.Cmd = exec.CommandContext(t.Context(), process.Binary(t, "timetrack"), append([]string{"demo", "--listen", "127.0.0.1:0"}, args...)...)
	d.Dir, d.Env, d.Stdout, d.Stderr = d.temporary, append(os.Environ(), "TMPDIR="+d.temporary), d, d
	// The demo may be started in a shell that is set up for a real installation.
	installation := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo called %s of the real installation", r.URL.Path)
	}))
	t.Cleanup(installation.Close)
	d.Env = append(d.Env, "TIMETRACK_FLEET_URL="+installation.URL, "TIMETRACK_COLLECTOR="+installation.URL, "TIMETRACK_PUBLIC_URL=http://real.test")
	if err := d.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = d.Wait(); t.Failed() {
			t.Log(d.output())
		}
	})
	return d
}

func (d *demo) address(t *testing.T, label string) (url string) {
	t.Helper()
	eventually(t, "the address of "+label, func() bool {
		if match := regexp.MustCompile(label + ` +(http://\S+)\s`).FindStringSubmatch(d.output()); match != nil {
			url = match[1]
		}
		return url != ""
	})
	return url
}

// finish wants a clean exit, the call report, and no file left behind.
func (d *demo) finish(t *testing.T, wants ...string) {
	t.Helper()
	if err := d.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, want := range append(wants, "Call report") {
		if !strings.Contains(d.output(), want) {
			t.Errorf("the demo never printed %q", want)
		}
	}
	if left, _ := os.ReadDir(d.temporary); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, response.Status, err)
	}
	return string(body)
}

func TestTheRegressionIsFoundAndMailed(t *testing.T) {
	t.Parallel()
	d := start(t, "--ship-after", "30s")
	dashboards, mailbox := d.address(t, "Dashboards"), d.address(t, "Mailbox")
	if page := get(t, d.address(t, "Webmail")); !strings.Contains(page, "beacon.js") {
		t.Errorf("the webmail has no beacon:\n%s", page)
	}
	eventually(t, "the first figures", func() bool {
		figures := get(t, dashboards+"/api/routes") + get(t, dashboards+"/api/backends")
		return strings.Contains(figures, "GET /inbox") && strings.Contains(figures, `"NewMailSvr"`)
	})

	for _, subject := range []string{`^\[TimeTrack\] .*GET /inbox`, `(?i)alert.*GET /inbox`} {
		eventually(t, "a mail like "+subject, func() bool {
			var inbox struct {
				Mails []struct{ Subject, Text string }
			}
			if err := json.Unmarshal([]byte(get(t, mailbox+"/api/mails")), &inbox); err != nil {
				t.Fatal(err)
			}
			for _, mail := range inbox.Mails {
				if regexp.MustCompile(subject).MatchString(mail.Subject) {
					if !strings.Contains(mail.Text, "web.Server.loadPreviews") || !strings.Contains(mail.Text, "version 1.1") {
						t.Errorf("this mail names no function or no version:\n%s", mail.Text)
					}
					if !strings.Contains(mail.Text, dashboards) {
						t.Errorf("this mail has no link to %s:\n%s", dashboards, mail.Text)
					}
					return true
				}
			}
			return false
		})
	}
	if err := d.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	d.finish(t, "GET /inbox on version 1.0: ", "GET /inbox on version 1.1: ", " 0 failed", "web.Server.loadPreviews")
}

func TestItEndsByItselfAndCanKeepItsData(t *testing.T) {
	t.Parallel()
	start(t, "--for", "1ms").finish(t)
	data := t.TempDir()
	start(t, "--for", "700ms", "--data", data).finish(t) // It is cut short while it makes its users.
	d := start(t, "--data", data)
	dashboards := d.address(t, "Dashboards")
	eventually(t, "the load", func() bool { return strings.Contains(get(t, dashboards+"/api/routes"), "GET /mail/{id}") })
	if err := d.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	d.finish(t, "at work on version 2.0", " 0 failed", "GET /inbox of Web", "barrel.Store.Put")
}
