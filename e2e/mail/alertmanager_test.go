package mail

import (
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/e2e/tools"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

func TestAlertmanagerOpensAndEndsAnAlert(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	start(t, "http://"+address+"/api/v2/status", exec.CommandContext(t.Context(), tools.Find(t, "prometheus-alertmanager"),
		"--config.file", writeConfig(t, "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"),
		"--storage.path", t.TempDir(), "--web.listen-address", address, "--cluster.listen-address", ""))

	const route = `GET /größe/{id} "<b>`
	timings, window := simfleet.OpenStore(t, time.Now()), &timing.Window{Source: timing.Source{Service: "shop"}, End: time.Now().Add(-time.Minute)}
	window.At(timing.Key{Kind: timing.Route, Name: route}).ObserveN(3*time.Second, 20)
	timings.Fill(time.Now(), []*timing.Window{window})
	options := alerting.Options{Webhooks: []alerting.Webhook{{Alertmanager: "http://" + address}}, PublicURL: "https://timetrack.example.com"}
	for name, err := range options.Try(t.Context()) {
		if err != nil {
			t.Fatalf("the test message to %s: %v", name, err)
		}
	}
	rule := live.Rule{Name: "too slow", Target: live.Target{Route: "*"}}
	if err := rule.When.UnmarshalText([]byte("mean > 1s")); err != nil {
		t.Fatal(err)
	}

	// The second run has no rule, which ends the alert.
	kept := new(state.Memory)
	for _, rules := range [][]live.Rule{{rule}, nil} {
		options.Live.Rules = rules
		t.Run("", func(t *testing.T) {
			service, err := alerting.New(t.Context(), options, timings.Query, kept)
			if err != nil {
				t.Fatal(err)
			}
			var running sync.WaitGroup
			running.Go(func() { _ = service.Run(t.Context()) })
			t.Cleanup(running.Wait)
			var active []struct {
				Labels, Annotations map[string]string
				GeneratorURL        string
			}
			eventually(t, "Alertmanager to have the news", func() bool {
				return service.Health().Delivery.Waiting == 0 && getJSON("http://"+address+"/api/v2/alerts", &active) == nil && len(active) == len(rules)
			})
			for _, a := range active {
				if a.Labels["alertname"] != rule.Name || a.Labels["cause"] != route || !strings.Contains(a.Annotations["summary"], "mean is 3 s") || a.GeneratorURL == "" {
					t.Errorf("Alertmanager has %+v", a)
				}
			}
		})
	}
}
