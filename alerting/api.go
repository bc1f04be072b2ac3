package alerting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/timetrack/timetrack/alerting/letter"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/collector/query"
)

// The paths of the questions that [Service.Answer] answers.
const (
	// MailPath gives a report as mail. It takes environment, service (repeated), date, period
	// (day, week or month), and format: html, text, json, or message for a [mailer.Message] in JSON.
	MailPath = "/api/digest/mail"
	// ReplayPath runs rules over the time since, and gives one [ReplayStep] per line.
	// The parameter rules is a [live.Options] in JSON, to try in place of the collector's own.
	ReplayPath = "/api/alerts/replay"
)

// maxReplay is how long the store keeps minutes by default.
const maxReplay = 7 * 24 * time.Hour

// A ReplayStep is progress, or at last the result.
type ReplayStep struct {
	Percent   int          `json:"percent"`
	Done      bool         `json:"done,omitempty"`
	Alerts    []live.Alert `json:"alerts,omitempty"`
	Unmatched []string     `json:"unmatched,omitempty"`
	// Error says why the replay broke off.
	Error string `json:"error,omitempty"`
}

// Answer writes the answer to a question at MailPath or ReplayPath.
func (s *Service) Answer(ctx context.Context, path string, parameters url.Values, w io.Writer) error {
	if path == ReplayPath {
		return s.answerReplay(ctx, parameters, w)
	}
	d, err := s.digest(ctx, parameters.Get("environment"), parameters.Get("period"), parameters.Get("date"), parameters["service"])
	if err != nil {
		return err
	}
	message, err := s.writer.Digest(d)
	if err != nil {
		return err
	}
	switch format := parameters.Get("format"); format {
	case "", "html":
		_, err = io.WriteString(w, letter.Standalone(message))
	case "text":
		_, err = fmt.Fprintf(w, "Subject: %s\n\n%s", message.Subject, message.Text)
	case "json":
		err = json.NewEncoder(w).Encode(d)
	case "message":
		err = json.NewEncoder(w).Encode(message)
	default:
		err = fmt.Errorf("%w: the format %.32q is not html, text, json or message", ErrBadRequest, format)
	}
	return err
}

func (s *Service) answerReplay(ctx context.Context, parameters url.Values, w io.Writer) error {
	since, err := query.ParseDuration(parameters.Get("since"))
	if err != nil || since > maxReplay {
		return fmt.Errorf("%w: a replay covers a time such as 24h, and at most 7d", ErrBadRequest)
	}
	rules := s.options.Live
	if given := parameters.Get("rules"); given != "" {
		rules = live.Options{}
		if err = json.Unmarshal([]byte(given), &rules); err == nil {
			err = rules.Validate()
		}
		if err != nil {
			return fmt.Errorf("%w: rules: %w", ErrBadRequest, err)
		}
	}
	now, lines := time.Now().Round(0), json.NewEncoder(w)
	var step ReplayStep
	alerts, err := live.Replay(ctx, rules, s.setting(), query.Range{From: now.Add(-since), To: now}, func(at time.Time) {
		if percent := 100 - int(100*now.Sub(at)/since); percent > step.Percent {
			step.Percent = percent
			_ = lines.Encode(step)                           // A reader that has gone ends ctx.
			if response, ok := w.(http.ResponseWriter); ok { // A long replay outlasts the server's usual deadline.
				control := http.NewResponseController(response)
				_ = errors.Join(control.Flush(), control.SetWriteDeadline(time.Now().Add(time.Minute)))
			}
		}
	})
	var unmatched live.UnmatchedRules
	if err == nil {
		unmatched, err = rules.Unmatched(ctx, s.source, now)
	}
	if err != nil { // The status has gone out with the first step.
		step.Error = err.Error()
		return lines.Encode(step)
	}
	return lines.Encode(ReplayStep{Percent: 100, Done: true, Alerts: alerts, Unmatched: unmatched.Sentences()})
}

// ServeHTTP serves MailPath and ReplayPath.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	kind := "application/json"
	switch format := r.URL.Query().Get("format"); {
	case r.URL.Path == ReplayPath:
		kind = "application/x-ndjson"
	case format == "" || format == "html":
		kind = "text/html; charset=utf-8"
	case format == "text":
		kind = "text/plain; charset=utf-8"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src 'unsafe-inline'")
	if err := s.Answer(r.Context(), r.URL.Path, r.URL.Query(), w); errors.Is(err, ErrBadRequest) {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
