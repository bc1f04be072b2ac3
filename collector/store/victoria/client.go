package victoria

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/timetrack/timetrack/collector/store"
)

const requestTimeout = 2 * time.Minute

// A client speaks VictoriaMetrics' HTTP API. Timings are read only by export, which gives the samples as they were
// written: it has no latency offset and no result cache.
type client struct {
	options Options
	http    *http.Client
}

func newClient(options Options) client {
	return client{options, &http.Client{
		Timeout:   requestTimeout,
		Transport: gzhttp.Transport(http.DefaultTransport), // It expands exports twice as fast as net/http.
		// Following one would turn a write into a read, and could take credentials elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// A statusError is an answer other than success.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

// send makes a request, and hands the body of a successful answer to read.
func (c client) send(request *http.Request, read func(io.Reader) error) error {
	response, err := c.http.Do(request)
	if long, ok := errors.AsType[*url.Error](err); ok { // It would repeat the whole query.
		return fmt.Errorf("%s: %w", request.URL.Host, long.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // The status alone will do.
		return &statusError{response.StatusCode, fmt.Sprintf("%s answered %s: %s", request.URL.Host+request.URL.Path, response.Status, bytes.TrimSpace(text))}
	}
	return read(response.Body)
}

func (c client) call(ctx context.Context, method, address string, header http.Header, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return err
	}
	request.Header = header
	if c.options.BearerToken != "" {
		header.Set("Authorization", "Bearer "+c.options.BearerToken)
	} else if c.options.Username != "" {
		request.SetBasicAuth(c.options.Username, c.options.Password)
	}
	if err := c.send(request, read); err != nil {
		return fmt.Errorf("%w: VictoriaMetrics: %w", store.ErrUnavailable, err)
	}
	return nil
}

func (c client) read(ctx context.Context, path string, form url.Values, read func(io.Reader) error) error {
	form.Set("deny_partial_response", "1")
	return c.call(ctx, http.MethodGet, c.options.SelectURL+path+"?"+form.Encode(), http.Header{}, nil, read)
}

// write imports lines. Success means only that the engine took the request.
func write[Labels any](ctx context.Context, c client, lines []*line[Labels]) error {
	var body bytes.Buffer
	packer, err := gzip.NewWriterLevel(&body, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := errors.Join(writeLines(packer, lines), packer.Close()); err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {"gzip"}}
	return c.call(ctx, http.MethodPost, c.options.URL+"/api/v1/import", header, &body, func(io.Reader) error { return nil })
}

// export visits each series that a selector matches, with its samples from just after one second up to another.
func (c client) export(ctx context.Context, selector string, after, until int64, visit func(*line[labels]) error) error {
	form := url.Values{"match[]": {selector}, "start": {strconv.FormatInt(after+1, 10)}, "end": {strconv.FormatInt(until, 10)}}
	var visitErr error // Not the engine's fault, so not to be wrapped as one.
	err := c.read(ctx, "/api/v1/export", form, func(body io.Reader) error {
		return readLines(body, func(l *line[labels]) bool {
			visitErr = visit(l)
			return visitErr == nil
		})
	})
	return errors.Join(err, visitErr)
}

// largest returns, for each fact that a selector matches, its largest value in the time up to a moment.
func (c client) largest(ctx context.Context, selector string, until time.Time, length time.Duration) (map[fact]int64, error) {
	form := url.Values{
		"query": {fmt.Sprintf("max_over_time(%s[%ds])", selector, int64(length.Seconds()))},
		"time":  {strconv.FormatInt(until.Unix(), 10)}, "nocache": {"1"}, "latency_offset": {"1ms"},
	}
	var answer struct {
		Data struct {
			Result []struct {
				Metric fact
				Value  [2]json.Number
			}
		}
	}
	err := c.read(ctx, "/api/v1/query", form, func(body io.Reader) error { return json.NewDecoder(body).Decode(&answer) })
	facts := map[fact]int64{}
	for _, result := range answer.Data.Result {
		if value, err := result.Value[1].Float64(); err == nil {
			result.Metric.Metric = factMetric
			facts[result.Metric] = int64(value)
		}
	}
	return facts, err
}

// A selector is a list of label matchers.
type selector []string

// with adds a matcher, unless the value is empty.
func (s selector) with(label, operator, value string) selector {
	if value == "" {
		return s
	}
	return append(slices.Clip(s), label+operator+strconv.Quote(value))
}

func (s selector) String() string { return "{" + strings.Join(s, ",") + "}" }
