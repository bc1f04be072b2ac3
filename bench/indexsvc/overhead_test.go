package indexsvc

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

// BenchmarkInstrumentation finds the CPU time that instrumentation adds to a request, over all the
// services that it passes through. That is too small to see by subtracting whole requests. So it runs the
// real system, takes the call trees that it reports and the CPU time of a request, and replays those
// trees with nothing in them: bare, with TimeTrack, and with the OpenTelemetry SDK.
//
// The SDK's spans are batched and then thrown away, and it records no metrics; both favour it.
func BenchmarkInstrumentation(b *testing.B) {
	for _, path := range []string{"/poll", "/inbox", "/mail/1"} {
		b.Run(strings.Split(path, "/")[1], func(b *testing.B) {
			trees, whole := record(b, path)
			var bare, ours time.Duration
			for _, with := range []instrumentation{noInstrumentation(), timeTrack(b), openTelemetry(b)} {
				handler, request := with.replay(b, trees, "Edge", "Proxy"), httptest.NewRequest(http.MethodGet, path, nil)
				b.Run(with.name, func(b *testing.B) {
					before := cpuTime(b)
					for range b.N {
						handler.ServeHTTP(discard{}, request)
					}
					each := (cpuTime(b) - before) / time.Duration(b.N)
					if with.name == "bare" {
						bare = each
						b.ReportMetric(float64(whole), "real-request-cpu-ns")
					} else if bare > 0 {
						b.ReportMetric(float64(each-bare), "added-cpu-ns")
						b.ReportMetric(100*float64(each-bare)/float64(whole), "added-%")
						if with.name == "timetrack" {
							ours = each - bare
						} else if ours > 0 {
							b.ReportMetric(float64(each-bare)/float64(ours), "x-timetrack")
						}
					}
				})
			}
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// record returns the call trees that requests for a path cause, by service and operation, and the CPU time of one.
func record(b *testing.B, path string) (map[[2]string]*timing.Call, time.Duration) {
	var mu sync.Mutex
	trees := map[[2]string]*timing.Call{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		push, err := timing.DecodePush(body)
		if err != nil {
			b.Error(err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, window := range push.Windows {
			for key, series := range window.Series {
				if key.Kind == timing.Tree && key.Detail == "" {
					operation, isCall := strings.CutPrefix(key.Name, "POST /")
					if !isCall {
						operation = "Proxy" // What the edge calls its one page request.
					}
					trees[[2]string{window.Service, operation}] = series.Tree
				}
			}
		}
	}))
	defer collector.Close()

	options := indexsvc.Options{Dir: b.TempDir(), FreePorts: true, NoSync: true}
	system, err := indexsvc.Start(options)
	must(b, err)
	_, err = load.New(b.Context(), system.Client, load.Options{Users: 1, Mails: mailsPerUser})
	must(b, err)
	must(b, system.Close())

	options.Tracker = tracker.Options{Collector: collector.URL, Interval: time.Minute}
	system, err = indexsvc.Start(options)
	must(b, err)
	cookie, err := system.Session(b.Context(), "user1")
	must(b, err)
	request, err := http.NewRequest(http.MethodGet, "http://"+system.Address(indexsvc.Edge)+path, nil)
	must(b, err)
	request.AddCookie(cookie)
	const requests = 1000
	before := cpuTime(b)
	for range requests {
		response, err := http.DefaultClient.Do(request)
		must(b, err)
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
			b.Fatal(response.Status, err)
		}
		response.Body.Close()
	}
	whole := (cpuTime(b) - before) / requests
	must(b, system.Close())
	mu.Lock()
	defer mu.Unlock()
	return trees, whole
}

// An instrumentation is one way to time handlers, functions and calls.
type instrumentation struct {
	name      string
	handler   func(service string, mux http.Handler) http.Handler
	transport func(http.RoundTripper) http.RoundTripper
	backend   func(ctx context.Context, backend, operation string, call func(context.Context))
	function  func(ctx context.Context, name string, body func(context.Context))
}

func noInstrumentation() instrumentation {
	return instrumentation{
		"bare",
		func(_ string, mux http.Handler) http.Handler { return mux },
		func(next http.RoundTripper) http.RoundTripper { return next },
		func(ctx context.Context, _, _ string, call func(context.Context)) { call(ctx) },
		func(ctx context.Context, _ string, body func(context.Context)) { body(ctx) },
	}
}

func timeTrack(b *testing.B) instrumentation {
	return instrumentation{
		"timetrack",
		func(service string, mux http.Handler) http.Handler {
			t, err := tracker.New(tracker.Options{Service: service, ServerTiming: service == "Web" || service == "QS"})
			must(b, err)
			b.Cleanup(func() { must(b, t.Close()) })
			return t.Handler(mux)
		},
		tracker.Transport,
		func(ctx context.Context, backend, operation string, call func(context.Context)) {
			ctx, span := tracker.Backend(ctx, backend, operation)
			defer span.End()
			call(ctx)
		},
		func(ctx context.Context, name string, body func(context.Context)) {
			ctx, span := tracker.Start(ctx, name)
			defer span.End()
			body(ctx)
		},
	}
}

func openTelemetry(b *testing.B) instrumentation {
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	b.Cleanup(func() { must(b, provider.Shutdown(context.Background())) })
	tracer := provider.Tracer("indexsvc")
	options := []otelhttp.Option{otelhttp.WithTracerProvider(provider), otelhttp.WithPropagators(propagation.TraceContext{})}
	return instrumentation{
		"opentelemetry",
		func(service string, mux http.Handler) http.Handler {
			return otelhttp.NewHandler(mux, service, options...)
		},
		func(next http.RoundTripper) http.RoundTripper { return otelhttp.NewTransport(next, options...) },
		noInstrumentation().backend, // Its transport makes the span.
		func(ctx context.Context, name string, body func(context.Context)) {
			ctx, span := tracer.Start(ctx, name)
			defer span.End()
			body(ctx)
		},
	}
}

// replay returns a handler that makes the calls of a typical request to one operation of a service.
func (with instrumentation) replay(b *testing.B, trees map[[2]string]*timing.Call, service, operation string) http.Handler {
	root := trees[[2]string{service, operation}]
	if root == nil {
		b.Fatalf("%s reported no call tree for %s", service, operation)
	}
	body := with.children(b, trees, root)
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body(r.Context())
		w.WriteHeader(http.StatusOK)
	})
	if service == "Edge" { // It has no mux, and is named after the path.
		handler, _ := mux.Handler(httptest.NewRequest(http.MethodGet, "/", nil))
		return with.handler(service, handler)
	}
	return with.handler(service, mux)
}

func (with instrumentation) children(b *testing.B, trees map[[2]string]*timing.Call, parent *timing.Call) func(context.Context) {
	var calls []func(context.Context)
	for _, child := range parent.Children {
		for range (child.Calls + parent.Calls/2) / parent.Calls {
			if child.Backend == "" {
				body := with.children(b, trees, child)
				calls = append(calls, func(ctx context.Context) { with.function(ctx, child.Name, body) })
				continue
			}
			transport := with.transport(inMemory{with.replay(b, trees, child.Backend, child.Name)})
			request, err := http.NewRequest(http.MethodPost, "http://127.0.0.1:7460/"+child.Name, nil)
			must(b, err)
			request.Header.Set("Authorization", "Bearer key")
			call := func(ctx context.Context) {
				response, _ := transport.RoundTrip(request.WithContext(ctx))
				response.Body.Close()
			}
			calls = append(calls, func(ctx context.Context) { with.backend(ctx, child.Backend, child.Name, call) })
		}
	}
	return func(ctx context.Context) {
		for _, call := range calls {
			call(ctx)
		}
	}
}

type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	m.ServeHTTP(discard{}, r.WithContext(context.Background()))
	return &http.Response{StatusCode: http.StatusOK, ContentLength: 2, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
