package findings

import (
	"time"

	"github.com/timetrack/timetrack/alerting/change"
)

// A Digest is all that a report says about one period of one environment.
type Digest struct {
	Environment string `json:"environment"`
	// Date is the local date on which the period ends, and Period names it, such as "Sun 31 Jan 2027".
	Date   string    `json:"date"`
	Period string    `json:"period"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// Length is "week" or "month" when the period is one.
	Length string `json:"length,omitempty"`
	// Baseline says what the period is compared with. It is empty when there is nothing yet.
	Baseline string `json:"baseline"`

	// Verdict is the whole digest in one line.
	Verdict  string     `json:"verdict"`
	Findings []*Finding `json:"findings"`
	// Notes state what could not be seen, and why.
	Notes []string `json:"notes"`

	Goals    []Goal `json:"goals"`
	Services []Row  `json:"services"`
	// Routes, Backends and Pages are those on which the most time was spent.
	Routes   []Row `json:"routes"`
	Backends []Row `json:"backends"`
	Pages    []Row `json:"pages"`
	// Failing lists the routes with the most errors, and Slowest the slowest single requests.
	Failing []Row     `json:"failing"`
	Slowest []Request `json:"slowest"`
}

// IsBlank reports whether the period has no timings, and none came before it.
func (d *Digest) IsBlank() bool {
	return len(d.Routes)+len(d.Pages) == 0 && len(d.Findings) == 0 && d.Baseline == ""
}

// A Row sets a series beside its baseline.
type Row struct {
	Subject Subject `json:"subject"`
	Count   uint64  `json:"count"`
	Errors  uint64  `json:"errors"`
	// Sample says, as "10% sample", that Count is of only some views.
	Sample string  `json:"sample,omitempty"`
	Mean   float64 `json:"mean_seconds"`
	P95    float64 `json:"p95_seconds"`
	// UsualMean is zero without a baseline.
	UsualMean float64 `json:"usual_mean_seconds"`
	// Changed is Slower or Faster when the difference is beyond chance and matters.
	Changed Kind `json:"changed,omitempty"`
	// Visible is the smallest relative slowdown that would most likely have been found. Zero means none at all.
	Visible float64 `json:"visible"`
	// Explanation splits a service's change by route and traffic mix, when it is large enough to matter.
	Explanation *change.Explanation `json:"explanation,omitempty"`
}

// A Goal is a page's goal or an objective, and how it fared.
type Goal struct {
	Subject Subject `json:"subject"`
	Goal    string  `json:"goal"`
	Result  string  `json:"result"`
	Met     bool    `json:"met"`
}

// A Request is one slow request.
type Request struct {
	Subject Subject `json:"subject"`
	Seconds float64 `json:"seconds"`
	// At and MostlyIn, the call that took the most of it, are set when the request was kept as an example.
	At       time.Time `json:"at,omitzero"`
	MostlyIn string    `json:"mostly_in,omitempty"`
}
