package victoria

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// ErrSettings means that VictoriaMetrics is set up in a way that would lose timings, or refuses the credentials.
var ErrSettings = errors.New("VictoriaMetrics cannot be used as it is set up")

const (
	day          = 24 * time.Hour
	minRetention = 3 * day
)

// settings is what matters here of how the engine was started.
type settings struct {
	known     bool          // The engine showed its flags.
	retention time.Duration // Zero when unknown, as in a cluster, where the storage nodes have it.
	backfill  time.Duration // How old a written sample may be. Zero for any age.
	flush     time.Duration // How long acknowledged data may be in memory only.
}

var (
	flagLine      = regexp.MustCompile(`(?m)^flag\{name="([^"]+)", ?value="([^"]*)"`)
	retentionText = regexp.MustCompile(`^([0-9.]+)([shdwyM]?)$`)
)

// checkSettings reads the flags that the engine shows among its metrics. A proxy may hide them, which is no error.
func (c client) checkSettings(ctx context.Context) (settings, error) {
	flags := map[string]string{}
	insertNode, _, _ := strings.Cut(c.options.URL, "/insert/")
	selectNode, _, _ := strings.Cut(c.options.SelectURL, "/select/")
	for _, node := range []string{insertNode, selectNode} {
		err := c.call(ctx, http.MethodGet, node+"/metrics", http.Header{}, nil, func(body io.Reader) error {
			text, err := io.ReadAll(io.LimitReader(body, 8<<20))
			for _, match := range flagLine.FindAllSubmatch(text, -1) {
				flags[string(match[1])] = string(match[2])
			}
			return err
		})
		if status, answered := errors.AsType[*statusError](err); err != nil && (!answered || status.code >= 500) {
			return settings{}, err
		}
	}
	return judgeFlags(flags)
}

func judgeFlags(flags map[string]string) (settings, error) {
	flush, _ := time.ParseDuration(flags["inmemoryDataFlushInterval"]) // Each of these is zero when it is not shown.
	dedup, _ := time.ParseDuration(flags["dedup.minScrapeInterval"])
	s := settings{
		known: len(flags) > 0, flush: cmp.Or(flush, 5*time.Second),
		retention: parseRetention(flags["retentionPeriod"]), backfill: parseRetention(flags["maxBackfillAge"]),
	}
	var faults []string
	if dedup > time.Millisecond {
		faults = append(faults, fmt.Sprintf("-dedup.minScrapeInterval=%v would discard timings; set it to 1ms", dedup))
	}
	if bits := flags["precisionBits"]; bits != "" && bits != "64" {
		faults = append(faults, fmt.Sprintf("-precisionBits=%s would change timings; remove it", bits))
	}
	if s.retention > 0 && s.retention < minRetention {
		faults = append(faults, fmt.Sprintf("-retentionPeriod=%s is too short; it must be at least 3d", flags["retentionPeriod"]))
	}
	if s.backfill > 0 && s.backfill < cmp.Or(s.retention, 400*day) {
		faults = append(faults, fmt.Sprintf("-maxBackfillAge=%s would drop history and late timings; remove it", flags["maxBackfillAge"]))
	}
	for name, least := range map[string]int{"maxLabelsPerTimeseries": maxLabels, "maxLabelValueLen": timing.MaxNameBytes, "maxLabelNameLen": len("environment")} {
		if limit, _ := strconv.Atoi(flags[name]); limit > 0 && limit < least {
			faults = append(faults, fmt.Sprintf("-%s=%d would drop series; it must be at least %d", name, limit, least))
		}
	}
	for _, name := range []string{"downsampling.period", "streamAggr.dedupInterval"} {
		if value := flags[name]; value != "" && value != "0s" {
			faults = append(faults, fmt.Sprintf("-%s=%s would discard timings; remove it", name, value))
		}
	}
	if len(faults) > 0 {
		return s, fmt.Errorf("%w: %s", ErrSettings, strings.Join(faults, "; "))
	}
	return s, nil
}

// parseRetention reads VictoriaMetrics' form, in which a bare number counts months of 31 days. It gives zero for
// anything else.
func parseRetention(text string) time.Duration {
	parts := retentionText.FindStringSubmatch(text)
	if parts == nil {
		return 0
	}
	number, _ := strconv.ParseFloat(parts[1], 64)
	unit := map[string]time.Duration{"s": time.Second, "h": time.Hour, "d": day, "w": 7 * day, "y": 365 * day, "M": 31 * day, "": 31 * day}[parts[2]]
	return time.Duration(min(number*float64(unit), float64(100*365*day)))
}
