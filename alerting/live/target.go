package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A Target picks what a rule watches. In a name, * stands for any text, and each match is judged
// on its own. With no Route, Backend or Page, all requests of a service are judged together.
type Target struct {
	Environment string `yaml:"environment"` // Empty means production.
	Service     string `yaml:"service"`     // Empty means every service.
	Route       string `yaml:"route"`
	Backend     string `yaml:"backend"`
	Operation   string `yaml:"operation"` // Empty means all of the Backend's together.
	Page        string `yaml:"page"`
	Metric      string `yaml:"metric"` // Of the Page. Empty means load.
}

func (t Target) validate() error {
	switch {
	case len(slices.DeleteFunc([]string{t.Route, t.Backend, t.Page}, func(name string) bool { return name == "" })) > 1:
		return errors.New("name only one of route, backend and page")
	case strings.Contains(t.Environment, "*"):
		return errors.New("environment takes one name, without *")
	case t.Operation != "" && t.Backend == "":
		return errors.New("operation needs a backend")
	case t.Metric != "" && t.Page == "":
		return errors.New(`metric needs a page; write page: "*" for all`)
	}
	return nil
}

func (t Target) label() string {
	name := cmp.Or(t.Route, timing.Label(t.Backend, t.Operation), strings.TrimSpace(t.Page+" "+t.Metric))
	return cmp.Or(strings.Join(strings.Fields(t.Environment+" "+t.Service+" "+name), " "), "every service")
}

func (t Target) target() Target      { return t }
func (t Target) environment() string { return cmp.Or(t.Environment, timing.Production) }

// matcher returns a test of names against a pattern, in which * is any text and case is ignored.
// A regular expression would take ten times as long, for every series in every evaluation.
func matcher(pattern string) func(name string) bool {
	if pattern == "" || pattern == "*" {
		return func(string) bool { return true }
	}
	parts := strings.Split(strings.ToLower(pattern), "*")
	last := len(parts) - 1
	return func(name string) bool {
		rest, ok := strings.CutPrefix(strings.ToLower(name), parts[0])
		if last == 0 {
			return ok && rest == ""
		}
		for i := 1; ok && i < last; i++ {
			_, rest, ok = strings.Cut(rest, parts[i])
		}
		return ok && strings.HasSuffix(rest, parts[last])
	}
}

// read returns the target's series over a period.
func (t Target) read(ctx context.Context, source findings.Source, period query.Range) ([]query.Row, error) {
	selection := query.Select{Scope: query.Scope{Environment: t.environment(), From: period.From, To: period.To}, Kind: timing.Route}
	service, name, detail := matcher(t.Service), matcher(cmp.Or(t.Route, t.Backend, t.Page)), matcher(t.Operation)
	switch {
	case t.Backend != "":
		selection.Kind = timing.Backend
	case t.Page != "":
		selection.Kind, detail = timing.Page, matcher(cmp.Or(t.Metric, pagemetric.Load))
	}
	selection.Match = func(id query.ID) bool {
		return id.By == "" && id.Name != timing.Background && service(id.Service) && name(id.Name) && detail(id.Detail)
	}
	selection.Rename = func(id query.ID) query.ID {
		if t.Backend != "" && t.Operation == "" {
			id.Detail = ""
		} else if id.Kind == timing.Route && t.Route == "" {
			id.Key = timing.Key{}
		}
		return id
	}
	totals, err := source.Totals(ctx, selection)
	return totals.Rows, err
}

// A userRule is a Rule or an Objective.
type userRule interface {
	Validate() error
	title() string
	target() Target
	// hold is how long a breach must last before it is an alert.
	hold() time.Duration
	// breaches returns the series that break the rule.
	breaches(ctx context.Context, e *Engine) ([]breach, error)
}

// matchSpan is how far back a rule must match something, or be reported.
const matchSpan = 7 * 24 * time.Hour

// UnmatchedRules are rules and objectives that cannot fire.
type UnmatchedRules struct{ rules []userRule }

// Sentences describes the rules that name one of some services, or all rules when no service is given.
func (u UnmatchedRules) Sentences(services ...string) []string {
	var sentences []string
	for _, rule := range u.rules {
		if t := rule.target(); len(services) == 0 || t.Service != "" && slices.ContainsFunc(services, matcher(t.Service)) {
			sentences = append(sentences, `The rule "`+rule.title()+`" cannot fire: nothing in the last week matches `+t.label()+".")
		}
	}
	return sentences
}

// Unmatched returns the rules and objectives that have matched no series for a week.
func (o Options) Unmatched(ctx context.Context, source findings.Source, now time.Time) (UnmatchedRules, error) {
	var unmatched UnmatchedRules
	for _, rule := range o.userRules() {
		// Most rules show in the last minutes that they match, which spares reading the week.
		rows, err := rule.target().read(ctx, source, query.Range{From: now.Add(-5 * time.Minute), To: now})
		if err == nil && len(rows) == 0 {
			rows, err = rule.target().read(ctx, source, query.Range{From: now.Add(-matchSpan), To: now})
		}
		if err != nil {
			return UnmatchedRules{}, err
		}
		if len(rows) == 0 {
			unmatched.rules = append(unmatched.rules, rule)
		}
	}
	return unmatched, nil
}

type readingKey struct {
	target Target
	span   time.Duration
}

type reading struct {
	at   time.Time
	rows []query.Row
}

// recent returns a target's series over the last span. Long spans change slowly, so they are read less often.
func (e *Engine) recent(ctx context.Context, target Target, span time.Duration) ([]query.Row, error) {
	key := readingKey{target, span}
	if cached, ok := e.readings[key]; ok && e.now.Sub(cached.at) < min(span/60, time.Hour) {
		return cached.rows, nil
	}
	rows, err := target.read(ctx, e.source, e.last(span))
	if err == nil {
		e.readings[key] = reading{e.now, rows}
	}
	return rows, err
}
