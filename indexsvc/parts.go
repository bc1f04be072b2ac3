package indexsvc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/timetrack/timetrack/beacon"
	"github.com/timetrack/timetrack/beacon/geo"
	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/internal/account"
	"github.com/timetrack/timetrack/indexsvc/internal/bg"
	"github.com/timetrack/timetrack/indexsvc/internal/edge"
	"github.com/timetrack/timetrack/indexsvc/internal/ms"
	"github.com/timetrack/timetrack/indexsvc/internal/mx"
	"github.com/timetrack/timetrack/indexsvc/internal/pop3"
	"github.com/timetrack/timetrack/indexsvc/internal/qs"
	"github.com/timetrack/timetrack/indexsvc/internal/session"
	"github.com/timetrack/timetrack/indexsvc/internal/smtpio"
	"github.com/timetrack/timetrack/indexsvc/internal/static"
	"github.com/timetrack/timetrack/indexsvc/internal/submit"
	"github.com/timetrack/timetrack/indexsvc/newmail"
	"github.com/timetrack/timetrack/tracker"
)

var starters = map[Part]func(*System, *runningPart) error{
	Edge: (*System).startEdge, Static: (*System).startStatic, Web: (*System).startWeb, QS: (*System).startQS,
	SMTP: (*System).startSMTP, POP3: (*System).startPOP3, BG: (*System).startBG, MX: (*System).startMX,
	Account: (*System).startAccount, MS: (*System).startMS,
	IndexServer: (*System).startIndexServer, NewMailSvr: (*System).startNewMailSvr,
}

func (s *System) startIndexServer(p *runningPart) error {
	text := index.DefaultTable
	if s.options.FieldTable != "" {
		raw, err := os.ReadFile(s.options.FieldTable)
		if err != nil {
			return err
		}
		text = string(raw)
	}
	table, err := index.ParseTable(text)
	if err != nil {
		return fmt.Errorf("%s: %w", s.options.FieldTable, err)
	}
	storage, err := index.Open(s.options.PartDir(p.name), index.Options{
		Options:    barrel.Options{NoSync: s.options.NoSync, MaxOpenGroups: s.options.MaxOpenGroups},
		CacheBytes: s.options.CacheBytes,
	})
	if err != nil {
		return err
	}
	p.onStop(storage.Close)
	s.serveRPC(p, (&index.Server{Storage: storage, Table: table}).Handler())
	return nil
}

func (s *System) startNewMailSvr(p *runningPart) error {
	store, err := newmail.Open(s.options.PartDir(p.name), newmail.Options{NoSync: s.options.NoSync})
	if err != nil {
		return err
	}
	p.onStop(store.Close)
	s.serveRPC(p, store.Handler())
	return nil
}

func (s *System) startAccount(p *runningPart) error {
	dir, err := s.dataDir(p)
	if err != nil {
		return err
	}
	mux, err := account.New(dir, s.Domain(), !s.options.NoSync)
	if err == nil {
		s.serveRPC(p, mux)
	}
	return err
}

func (s *System) startMS(p *runningPart) error {
	dir, err := s.dataDir(p)
	if err == nil {
		s.serveRPC(p, ms.New(dir, !s.options.NoSync))
	}
	return err
}

func (s *System) startBG(p *runningPart) error {
	dir, err := s.dataDir(p)
	if err != nil {
		return err
	}
	queue := &bg.Queue{
		Dir: dir, Sync: !s.options.NoSync, Domain: s.Domain(), Tracker: p.tracker, Logger: p.logger,
		MX: smtpio.Server{Name: string(MX), Address: s.Address(MX)}, Relay: smtpio.Server{Name: "Relay", Address: s.options.Relay},
	}
	if err := queue.Open(); err != nil {
		return err
	}
	s.serveRPC(p, queue.Handler())
	p.background(queue.Run)
	return nil
}

func (s *System) startMX(p *runningPart) error {
	server := &mx.Server{Accounts: s.accounts(), Store: s.store(), Queue: s.queue(), Tracker: p.tracker, Logger: p.logger}
	p.serve(smtpio.NewServer(s.Domain(), p.logger, server.NewSession))
	return nil
}

func (s *System) startSMTP(p *runningPart) error {
	submission := &submit.Server{Accounts: s.accounts(), Queue: s.queue(), Tracker: p.tracker, Logger: p.logger}
	server := smtpio.NewServer(s.Domain(), p.logger, submission.NewSession)
	server.AllowInsecureAuth = true // TLS, where it is needed, ends in front of the system.
	p.serve(server)
	return nil
}

func (s *System) startPOP3(p *runningPart) error {
	server := &pop3.Server{Accounts: s.accounts(), Store: s.store(), Tracker: p.tracker, Logger: p.logger}
	p.background(func(ctx context.Context) { server.Serve(ctx, p.listener) })
	p.onStop(p.listener.Close)
	return nil
}

func (s *System) startQS(p *runningPart) error {
	p.serveHTTP(p.tracker.Handler(qs.New(session.Key(s.key), s.store().NewMail, p.logger)))
	return nil
}

func (s *System) startStatic(p *runningPart) error {
	p.serveHTTP(p.tracker.Handler(static.New()))
	return nil
}

func (s *System) startEdge(p *runningPart) error {
	sites, err := s.options.sites()
	if err != nil {
		return err
	}
	locator, err := geo.Open(geo.Options{Table: s.options.Calibration, Logger: p.logger})
	if err != nil {
		return err
	}
	p.onStop(func() error { locator.Close(); return nil })
	webServers := s.options.WebServers
	if len(webServers) == 0 {
		webServers = []string{s.Address(Web)}
	}
	proxy := &edge.Proxy{
		Web: edge.NewPool(string(Web), webServers, p.logger), QS: edge.NewPool(string(QS), []string{s.Address(QS)}, p.logger),
		Locator: locator, Sites: sites, Logger: p.logger,
	}
	p.background(proxy.Web.Watch)
	p.background(proxy.QS.Watch)
	p.serveHTTP(p.tracker.Handler(proxy))
	return nil
}

// A webRelease is one version of the site, with the Tracker and beacon that report as that version.
type webRelease struct {
	handler http.Handler
	tracker *tracker.Tracker
	beacon  *beacon.Handler
	inUse   sync.RWMutex // Read-locked by each request.
}

func (s *System) startWeb(p *runningPart) error {
	if err := s.release(p.tracker, s.options.Previews); err != nil {
		return err
	}
	p.onStop(func() error { s.site.Load().beacon.Close(); return nil })
	p.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		release := s.site.Load()
		release.inUse.RLock()
		defer release.inUse.RUnlock()
		release.handler.ServeHTTP(w, r)
	}))
	return nil
}

func (s *System) release(t *tracker.Tracker, previews bool) error {
	edgeHost, _, _ := net.SplitHostPort(s.Address(Edge))
	proxies := []string{"127.0.0.1", "::1"}
	if net.ParseIP(edgeHost) != nil {
		proxies = append(proxies, edgeHost)
	}
	pageTimings, err := beacon.New(beacon.Options{TrustedProxies: proxies, Geo: geo.Options{Table: s.options.Calibration, Logger: s.logger(Web)}}, t.Merge)
	if err != nil {
		return err
	}
	s.site.Store(&webRelease{handler: t.Handler(s.web(pageTimings, previews)), tracker: t, beacon: pageTimings})
	return nil
}

// DeployWeb replaces the running site with a new version, without dropping a request.
// It must not be called at the same time as itself or Close.
func (s *System) DeployWeb(version string, previews bool) error {
	old := s.site.Load()
	if old == nil {
		return errors.New("the Web part does not run in this process")
	}
	t, err := s.newTracker(Web, version)
	if err != nil {
		return err
	}
	if err := s.release(t, previews); err != nil {
		return err
	}
	old.inUse.Lock()
	defer old.inUse.Unlock()
	old.beacon.Close()
	s.trackers = slices.DeleteFunc(s.trackers, func(t *tracker.Tracker) bool { return t == old.tracker })
	return old.tracker.Close()
}
