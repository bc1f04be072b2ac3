package otlp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/timetrack/timetrack/collector/otlp"
	"github.com/timetrack/timetrack/tracker/timing"
)

// printer stands where a collector has its *store.Store.
type printer struct{}

func (printer) Push(_ context.Context, p *timing.Push) error {
	for _, key := range p.Windows[0].Keys() {
		fmt.Println(strings.TrimSpace(fmt.Sprintln(key.Kind, key.Name, key.Detail)))
	}
	return nil
}

func (to printer) PushOnce(ctx context.Context, p *timing.Push) (bool, error) {
	return false, to.Push(ctx, p)
}

func ExampleReceiver() {
	receiver := otlp.New(otlp.Options{}, printer{})
	request := httptest.NewRequest(http.MethodPost, otlp.HTTPPath, strings.NewReader(`{"resourceSpans": [{"scopeSpans": [{"spans": [{
		"traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174", "kind": 5, "name": "deliver",
		"startTimeUnixNano": "1700000001000000000", "endTimeUnixNano": "1700000001250000000"}]}]}]}`))
	request.Header.Set("Content-Type", "application/json")
	receiver.ServeHTTP(httptest.NewRecorder(), request) // The counts are stored before the answer.
	receiver.Flush(context.Background())                // The trees follow.
	// Output:
	// route deliver
	// tree deliver
	// tree deliver slow
}
