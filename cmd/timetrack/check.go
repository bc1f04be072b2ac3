package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/internal/progress"
)

type checkCommand struct {
	historyFlags
	Send   bool   `default:"true" negatable:"" help:"Send a test message to each recipient and webhook."`
	Replay string `default:"24h" placeholder:"24h" help:"How much stored history to replay the rules over: up to 7d, or 0 for none."`
}

func (c checkCommand) Run(ctx context.Context, term *console) error {
	cfg, err := c.load()
	if err != nil {
		return err
	}
	if err := cfg.Server.Check(); err != nil {
		return err
	}
	fmt.Fprintln(term.Out, "ok     ", cmp.Or(c.Config, "no config file; the defaults apply"))
	if len(cfg.Alerting.To)+len(cfg.Alerting.Webhooks) == 0 {
		fmt.Fprintln(term.Out, "note    no recipient or webhook is set, so reports and alerts show on the pages only")
	}
	var errs []error
	if c.Send {
		errs = append(errs, tryReceivers(ctx, cfg.Alerting, term.Out))
	}
	switch {
	case c.Replay == "0":
	case !c.hasHistory(cfg):
		fmt.Fprintf(term.Out, "note    %s holds no history to replay the rules over; name another with --data or --collector\n", cfg.Data)
	default:
		errs = append(errs, c.replay(ctx, cfg, term))
	}
	return errors.Join(errs...)
}

func tryReceivers(ctx context.Context, options alerting.Options, out io.Writer) (failure error) {
	for name, err := range options.Try(ctx) {
		if err != nil {
			fmt.Fprintf(out, "FAILED  %s: %v\n", name, err)
			failure = errors.New("a test message was not delivered")
		} else {
			fmt.Fprintln(out, "ok     ", name)
		}
	}
	return failure
}

func (c checkCommand) replay(ctx context.Context, cfg *config, term *console) error {
	rules, err := json.Marshal(cfg.Alerting.Live)
	if err != nil {
		return err
	}
	answer, w := io.Pipe()
	go func() {
		w.CloseWithError(c.ask(ctx, cfg, alerting.ReplayPath, url.Values{"since": {c.Replay}, "rules": {string(rules)}}, w))
	}()
	// Reading to the end waits for the goroutine, and so for the data to be closed.
	defer io.Copy(io.Discard, answer) //nolint:errcheck // Its error has been returned.
	step, err := awaitReplay(answer, term)
	if err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	for _, sentence := range step.Unmatched {
		fmt.Fprintln(term.Out, "WARNING", sentence)
	}
	fmt.Fprintf(term.Out, "\nOver the last %s, the rules would have raised:\n", c.Replay)
	for _, rule := range cfg.Alerting.Live.Titles() {
		alerts := slices.DeleteFunc(slices.Clone(step.Alerts), func(a live.Alert) bool { return a.Rule != rule })
		fmt.Fprintf(term.Out, "  %s: %s\n", rule, findings.Plural(len(alerts), "alert"))
		for _, a := range alerts[max(len(alerts)-5, 0):] {
			lasted := "still open"
			if !a.Open() {
				lasted = "for " + findings.Span(a.Ended.Sub(a.Fired))
			}
			fmt.Fprintf(term.Out, "    %s, %s, in %s: %s\n", a.Fired.In(cfg.TimeZone).Format("Mon 15:04"), lasted, a.Finding.Service, a.Finding.Headline)
		}
	}
	return nil
}

// awaitReplay shows a replay's progress, and returns its last step.
func awaitReplay(answer io.Reader, term *console) (step alerting.ReplayStep, err error) {
	task := progress.Start(term.Err, "replaying", 100)
	defer task.Done()
	for lines := json.NewDecoder(answer); err == nil && !step.Done; task.Set(int64(step.Percent), 100) {
		if err = lines.Decode(&step); step.Error != "" {
			err = errors.New(step.Error)
		}
	}
	return step, err
}
