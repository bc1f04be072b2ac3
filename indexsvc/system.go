// Package indexsvc is TimeTrack's reference workload: a small but real webmail system,
// instrumented the way that any Go service should be. docs/workload.md describes it,
// and says which file shows which use of the tracker.
//
// [Start] runs any or all of its parts in this process.
package indexsvc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/timetrack/timetrack/indexsvc/internal/disk"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

const shutdownGrace = 3 * time.Second

// A System is the parts that run in this process.
type System struct {
	*Client
	running  []*runningPart // Callers before their backends.
	trackers []*tracker.Tracker
	site     atomic.Pointer[webRelease]
}

// A runningPart collects what must be undone to stop a part.
type runningPart struct {
	name     Part
	listener net.Listener
	tracker  *tracker.Tracker
	logger   *slog.Logger
	stops    []func() error
}

// Start listens on every part's address, opens their data, and serves until Close.
func Start(options Options) (_ *System, err error) {
	options = options.withDefaults()
	for _, name := range options.Run {
		if !slices.Contains(Parts, name) {
			return nil, fmt.Errorf("there is no part %q; the parts are %v", name, Parts)
		}
	}
	if err := disk.MakeDir(options.Dir, true); err != nil {
		return nil, err
	}
	if err := createKey(options.Dir); err != nil {
		return nil, err
	}
	s := new(System)
	if s.Client, err = Connect(options); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	for _, name := range Parts {
		if !slices.Contains(options.Run, name) {
			continue
		}
		listener, err := net.Listen("tcp", s.Address(name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		s.options.Addresses[name] = listener.Addr().String()
		s.running = append(s.running, &runningPart{name: name, listener: listener, logger: s.logger(name)})
	}
	for _, p := range slices.Backward(s.running) {
		if p.tracker, err = s.newTracker(p.name, options.Tracker.Version); err == nil {
			err = starters[p.name](s, p)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return s, nil
}

// Close stops each part after those that call it, and pushes their last timings.
func (s *System) Close() (err error) {
	for _, p := range s.running {
		for _, stop := range slices.Backward(p.stops) {
			err = errors.Join(err, stop())
		}
		_ = p.listener.Close() // Its server has closed it already, unless the part never started.
	}
	s.running = nil
	// Together, since each may wait two seconds for a collector that is away. It logs that itself.
	var closing sync.WaitGroup
	for _, t := range s.trackers {
		closing.Go(func() { _ = t.Close() })
	}
	closing.Wait()
	s.trackers = nil
	return err
}

// newTracker makes a part a service of its own, even where several share this process.
func (s *System) newTracker(part Part, version string) (*tracker.Tracker, error) {
	options := s.options.Tracker
	options.Service, options.Version, options.Logger = string(part), version, s.logger(part)
	options.ServerTiming = part == Web || part == QS // Lets the beacon name a page by its route.
	t, err := tracker.New(options)
	if err == nil {
		s.trackers = append(s.trackers, t)
	}
	return t, err
}

func (p *runningPart) onStop(stop func() error) { p.stops = append(p.stops, stop) }

// background runs work until the part stops, and waits for it.
func (p *runningPart) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	p.onStop(func() error {
		cancel()
		done.Wait()
		return nil
	})
}

// dataDir creates the part's folder and claims it.
func (s *System) dataDir(p *runningPart) (string, error) {
	dir := s.options.PartDir(p.name)
	if err := disk.MakeDir(dir, true); err != nil {
		return "", err
	}
	lock, err := disk.Lock(dir)
	if err == nil {
		p.onStop(lock.Close)
	}
	return dir, err
}

// PartDir returns the folder in which a part keeps its data.
func (o Options) PartDir(part Part) string { return filepath.Join(o.withDefaults().Dir, string(part)) }

// serveHTTP adds /healthz outside the handler, so that probes stay out of the timings.
func (p *runningPart) serveHTTP(handler http.Handler) {
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(p.logger.Handler(), slog.LevelWarn),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/healthz" {
				handler.ServeHTTP(w, r)
			}
		}),
	}
	// Shutdown would wait five seconds for a connection that was opened ahead of need.
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close()
		}
	})
	p.serve(server)
}

type server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
	Close() error
}

func (p *runningPart) serve(server server) {
	p.background(func(context.Context) {
		if err := server.Serve(p.listener); err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			p.logger.Error("stopped serving", "error", err)
		}
	})
	p.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Cuts off whoever is still connected.
		}
		_ = p.listener.Close() // In case Serve has not begun.
		return nil
	})
}

// serveRPC times inside the guard, so that strangers add nothing to the figures. The mux names the routes.
func (s *System) serveRPC(p *runningPart, mux *http.ServeMux) {
	p.serveHTTP(rpc.Guard(s.key, p.tracker.Handler(mux)))
}
