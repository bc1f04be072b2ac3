package beacon_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/timetrack/timetrack/e2e/tools"
)

var withFirefox = flag.Bool("firefox", false, "also run the scenarios in Firefox, which needs firefox and geckodriver")

// notInFirefox says what Firefox lacks for a scenario.
var notInFirefox = map[string]string{
	"a prerendered page counts from activation":   "prerendering",
	"a late script knows that its tab was hidden": "visibility-state entries",
	"a full keepalive quota loses nothing":        "quota that sendBeacon fills",
}

func TestInFirefox(t *testing.T) {
	if !*withFirefox {
		t.Skip("run with -firefox")
	}
	session := startFirefox(t)
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			if lack := notInFirefox[scenario.name]; lack != "" {
				t.Skip("Firefox has no", lack)
			}
			scenario.run(newSite(t, session.openTab))
		})
	}
}

// A webDriver is a session of the W3C WebDriver protocol, whose commands go to its current tab.
type webDriver struct {
	t       *testing.T
	address string
	home    string // The first tab, which stays open.
}

type object = map[string]any

func startFirefox(t *testing.T) webDriver {
	server := exec.Command(tools.Find(t, "geckodriver"), "--port=0", "--profile-root="+t.TempDir())
	output, _ := server.StdoutPipe() // It fails only once the command has started.
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	_, hostPort, found := strings.Cut(strings.TrimSpace(line), "Listening on ")
	if !found {
		t.Fatalf("geckodriver said %q: %v", line, err)
	}
	go io.Copy(io.Discard, output) //nolint:errcheck // It ends with the server.

	d := webDriver{t: t, address: "http://" + hostPort + "/session"}
	d.address += "/" + command[struct{ SessionID string }](d, http.MethodPost, "", object{"capabilities": object{"alwaysMatch": object{
		"acceptInsecureCerts": true,
		"timeouts":            object{"script": patience.Milliseconds()},
		"moz:firefoxOptions": object{"args": []string{"-headless"}, "prefs": object{
			// Tests reach loopback only, whatever the browser itself asks for.
			"network.dns.disabled": true, "network.trr.mode": 5, "network.proxy.type": 0,
			"network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false,
		}},
	}}}).SessionID
	t.Cleanup(func() { command[any](d, http.MethodDelete, "", nil) })
	d.home = command[string](d, http.MethodGet, "/window", nil)
	return d
}

func command[Value any](d webDriver, method, path string, parameters object) Value {
	d.t.Helper()
	body, _ := json.Marshal(parameters) // They are all plain values.
	request, err := http.NewRequest(method, d.address+path, bytes.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer struct{ Value Value }
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		d.t.Fatalf("%s %s: %v %.400s", method, path, err, body)
	}
	return answer.Value
}

func (d webDriver) post(path string, parameters object) json.RawMessage {
	d.t.Helper()
	return command[json.RawMessage](d, http.MethodPost, path, parameters)
}

func (d webDriver) openTab(t *testing.T) tab {
	d.t = t
	handle := command[struct{ Handle string }](d, http.MethodPost, "/window/new", object{"type": "tab"}).Handle
	d.post("/window", object{"handle": handle})
	t.Cleanup(func() {
		if len(command[[]string](d, http.MethodGet, "/window/handles", nil)) > 1 {
			d.close()
		}
	})
	return d
}

func (webDriver) clockStep() float64 { return 1 }

func (d webDriver) close() {
	command[any](d, http.MethodDelete, "/window", nil)
	d.post("/window", object{"handle": d.home})
}

func (d webDriver) visit(address string) {
	d.t.Helper()
	d.post("/url", object{"url": address})
}

// click moves the pointer, since WebDriver's own click command keeps the page out of the back/forward cache.
func (d webDriver) click(selector string) {
	d.t.Helper()
	element := d.post("/element", object{"using": "css selector", "value": selector})
	d.post("/actions", object{"actions": []object{{"id": "mouse", "type": "pointer", "actions": []object{
		{"type": "pointerMove", "origin": element, "x": 0, "y": 0}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0},
	}}}})
}

func (d webDriver) evaluate(expression string) json.RawMessage {
	d.t.Helper()
	return d.post("/execute/sync", object{"script": "return (" + expression + ")", "args": []any{}})
}

func (d webDriver) cover() (uncover func()) {
	d.post("/window/minimize", object{})
	uncover = func() { d.post("/window/maximize", object{}) }
	d.t.Cleanup(uncover)
	return uncover
}
