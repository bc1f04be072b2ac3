package main

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
)

func (s *suite) mountAlerting() (err error) {
	options := s.Config.Alerting
	options.Location, options.PublicURL, options.Logger = s.Config.TimeZone, s.Server.PublicURL(), s.Log
	if s.Alerting, err = alerting.New(context.Background(), options, s.Query, state.In(s.Store.State())); err != nil {
		return err
	}
	s.Server.Handle(collector.Read, "GET "+alerting.MailPath, s.Alerting)
	s.Server.Handle(collector.Read, "GET "+alerting.ReplayPath, s.Alerting)
	s.Go(s.Alerting.Run)
	return nil
}

// historyFlags are the flags of the commands that read history whether or not the collector is running.
type historyFlags struct {
	configFlags
	Collector string `env:"TIMETRACK_COLLECTOR" placeholder:"URL" help:"The collector to ask (default: the one in the config file; with --data, or when it is not running, the data directory is read). Its read token comes from $TIMETRACK_READ_TOKEN."`
}

// hasHistory reports whether there is anything to ask.
func (f historyFlags) hasHistory(cfg *config) bool {
	_, err := os.Stat(filepath.Join(cfg.Data, store.FileName))
	return f.Collector != "" || err == nil
}

// ask writes the answer to a question of [alerting.Service.Answer].
func (f historyFlags) ask(ctx context.Context, cfg *config, path string, parameters url.Values, w io.Writer) error {
	listen := cmp.Or(cfg.Server.Listen, collector.DefaultListen)
	address := cmp.Or(cfg.Server.PublicURL, "http://"+listen)
	// In a fleet, the data directory holds only one collector's part.
	if f.Collector == "" && cfg.Fleet.URL == "" && (f.Data != "" || f.hasHistory(cfg) && !isListening(listen)) {
		storage, options := cfg.Storage, cfg.Alerting
		storage.Location, options.Location, options.PublicURL = cfg.TimeZone, cfg.TimeZone, address
		return readSnapshot(ctx, cfg.Data, storage, func(q *query.Querier) error {
			service, err := alerting.New(ctx, options, q, new(state.Memory))
			if err != nil {
				return err
			}
			return service.Answer(ctx, path, parameters, w)
		})
	}
	body, err := clientFlags{Collector: cmp.Or(f.Collector, address)}.get(ctx, path, parameters)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

func isListening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}
