package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"text/tabwriter"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/progress"
)

const (
	comparePollInterval = 10 * time.Second
	comparedRoutesShown = 15
)

type compareCommand struct {
	clientFlags
	Service     string        `required:"" placeholder:"NAME" help:"The service that was deployed."`
	Environment string        `placeholder:"NAME" help:"The environment (default: production)."`
	Candidate   string        `placeholder:"VERSION" xor:"candidate" help:"The new version (default: the latest that has reported). Name it in a pipeline."`
	Base        string        `placeholder:"VERSION" xor:"base" help:"The version to compare it with (default: the one before)."`
	Warmup      string        `placeholder:"2m" xor:"warmup" help:"How much of each version's start to leave out (default: 2m)."`
	Shift       string        `placeholder:"1d" xor:"candidate,base,warmup" help:"Compare periods instead: the latest one, and the same this much earlier."`
	Length      string        `placeholder:"1h" help:"The most time to take from each side (default: 1h)."`
	Wait        time.Duration `placeholder:"10m" help:"While the verdict is undecided, keep asking for this long."`
	JSON        bool          `help:"Print the whole comparison as JSON."`
}

// Help is kong's longer description.
func (compareCommand) Help() string {
	return "Exits with 0 for fine, 2 for worse, 3 for undecided, and 1 if the collector could not be asked."
}

// comparisonAnswer is the part of /api/compare that the command prints.
type comparisonAnswer struct {
	Verdict                change.Verdict
	Reason, Basis, Address string
	Before, After          comparedSide
	Routes                 []struct {
		Route, Explanation string
		Verdict            change.Verdict
		Before, After      comparedSide
	}
}

type comparedSide struct {
	Version       string
	Covered       query.Range
	Count, Errors uint64
	Mean          float64 `json:"mean_seconds"`
	P95           float64 `json:"p95_seconds"`
}

// verdictError carries a verdict other than fine to the exit code.
type verdictError change.Verdict

func (v verdictError) Error() string { return "the verdict is " + string(v) }

func (v verdictError) ExitCode() int {
	if change.Verdict(v) == change.Worse {
		return 2
	}
	return 3
}

func (c compareCommand) Run(ctx context.Context, term *console) error {
	deadline := time.Now().Add(c.Wait)
	answer, body, err := c.ask(ctx, term)
	for err == nil && answer.Verdict == change.Undecided && time.Until(deadline) > 0 {
		fmt.Fprintln(term.Err, "Waiting.", answer.Reason)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(comparePollInterval, time.Until(deadline))):
		}
		answer, body, err = c.ask(ctx, term)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		_, err = term.Out.Write(body)
	} else {
		err = answer.print(term.Out)
	}
	if answer.Verdict != change.Fine {
		return errors.Join(verdictError(answer.Verdict), err)
	}
	return err
}

func (c compareCommand) ask(ctx context.Context, term *console) (answer comparisonAnswer, body []byte, err error) {
	defer progress.Start(term.Err, "comparing", 0).Done()
	values := url.Values{}
	for name, value := range map[string]string{
		"service": c.Service, "environment": c.Environment, "candidate": c.Candidate, "base": c.Base,
		"warmup": c.Warmup, "shift": c.Shift, "since": c.Length,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if c.Shift == "" {
		values.Set("by", "versions")
	}
	response, err := c.get(ctx, "/api/compare", values)
	if err != nil {
		return answer, nil, err
	}
	defer response.Close()
	if body, err = io.ReadAll(response); err != nil {
		return answer, nil, err
	}
	if err := json.Unmarshal(body, &answer); err != nil || answer.Verdict == "" {
		return answer, nil, errors.New("the answer holds no verdict; is --collector the address of a TimeTrack collector?")
	}
	return answer, body, nil
}

func (a comparisonAnswer) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s: %s\n", a.Verdict, a.Reason)
	for _, route := range a.Routes {
		if route.Explanation != "" {
			fmt.Fprintf(w, "  %s: %s\n", route.Route, route.Explanation)
		}
	}
	if len(a.Routes) > 0 {
		fmt.Fprintf(w, "\n%s\nBefore:\t%s\nAfter:\t%s\n\nVERDICT\tMEAN\tP95\tERRORS\tREQUESTS\tROUTE\n", a.Basis, a.Before, a.After)
	}
	for _, route := range a.Routes[:min(len(a.Routes), comparedRoutesShown)] {
		then, now := route.Before, route.After
		fmt.Fprintf(w, "%s\t%s → %s\t%s → %s\t%d → %d\t%d → %d\t%s\n", route.Verdict,
			chart.Seconds.Format(then.Mean), chart.Seconds.Format(now.Mean), chart.Seconds.Format(then.P95), chart.Seconds.Format(now.P95),
			then.Errors, now.Errors, then.Count, now.Count, route.Route)
	}
	if more := len(a.Routes) - comparedRoutesShown; more > 0 {
		fmt.Fprintf(w, "and %d more routes\n", more)
	}
	fmt.Fprintf(w, "\n%s\n", a.Address)
	return w.Flush()
}

func (s comparedSide) String() string {
	return fmt.Sprintf("%s to %s\t%d requests\t%s", s.Covered.From.Local().Format(time.DateTime), s.Covered.To.Local().Format(time.DateTime), s.Count, s.Version)
}
