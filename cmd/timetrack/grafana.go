package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/timetrack/timetrack/dashboards/grafana"
	"github.com/timetrack/timetrack/internal/progress"
)

type grafanaCommand struct {
	Export grafanaExportCommand `cmd:"" help:"Write the dashboards and their data source as Grafana provisioning files."`
	Push   grafanaPushCommand   `cmd:"" help:"Create or update the dashboards and their data source in a running Grafana."`
}

// grafanaFlags choose the data source that the dashboards read.
type grafanaFlags struct {
	Source         string        `default:"collector" enum:"collector,prometheus,victoriametrics" help:"What answers the queries: ${enum}."`
	Collector      string        `default:"http://127.0.0.1:7440" placeholder:"URL" help:"Where people open the collector, for links to the call tree."`
	DataSourceURL  string        `placeholder:"URL" help:"Where the Grafana server reaches the source (default: the collector, or the source's usual local port). The collector's token comes from $TIMETRACK_READ_TOKEN."`
	DataSourceUID  string        `placeholder:"UID" help:"Use this data source, which Grafana already has, and create none."`
	ScrapeInterval time.Duration `default:"1m" help:"How often Prometheus or VictoriaMetrics scrapes."`
}

func (f grafanaFlags) options() (opts grafana.Options, err error) {
	opts = grafana.Options{
		Source: grafana.Source(f.Source), CollectorURL: f.Collector, SourceURL: f.DataSourceURL,
		ExistingUID: f.DataSourceUID, ScrapeInterval: f.ScrapeInterval,
	}
	if opts.Source == grafana.Collector {
		opts.SourceToken, err = secretFromEnvironment(readTokenVariable)
	}
	return opts, err
}

type grafanaExportCommand struct {
	Dir       string       `arg:"" optional:"" default:"provisioning" help:"The folder to write into."`
	MountedAt string       `placeholder:"PATH" help:"Where Grafana will see that folder, such as /etc/grafana/provisioning (default: where it is)."`
	Flags     grafanaFlags `embed:""`
}

func (c *grafanaExportCommand) Run(term *console) error {
	opts, err := c.Flags.options()
	if err != nil {
		return err
	}
	written, err := grafana.Export(c.Dir, c.MountedAt, opts)
	for _, path := range written {
		fmt.Fprintln(term.Out, path)
	}
	if err == nil && opts.SourceToken != "" && opts.ExistingUID == "" {
		fmt.Fprintf(term.Err, "The token is not in these files: set %s in Grafana's environment.\n", grafana.TokenVariable)
	}
	return err
}

type grafanaPushCommand struct {
	Grafana string       `env:"GRAFANA_URL" default:"http://127.0.0.1:3000" placeholder:"URL" help:"Grafana's address, with its sub-path. A service account token comes from $GRAFANA_TOKEN."`
	User    string       `placeholder:"NAME" help:"Log in as this user instead, with the password in $GRAFANA_PASSWORD."`
	Org     int64        `placeholder:"ID" help:"The organisation, when logging in as a user."`
	Flags   grafanaFlags `embed:""`
}

func (c *grafanaPushCommand) Run(ctx context.Context, term *console) error {
	opts, err := c.Flags.options()
	if err != nil {
		return err
	}
	server := grafana.Server{URL: c.Grafana, User: c.User, OrgID: c.Org}
	if c.User != "" {
		server.Password, err = secretFromEnvironment("GRAFANA_PASSWORD")
	} else {
		server.Token, err = secretFromEnvironment("GRAFANA_TOKEN")
	}
	if err != nil {
		return err
	}
	// With this set, Grafana's client library would log the tokens.
	if err := os.Unsetenv("GF_LOG"); err != nil {
		return err
	}
	task := progress.Start(term.Err, "pushing to Grafana", 0)
	done, err := grafana.Push(ctx, server, opts)
	task.Done()
	for _, step := range done {
		fmt.Fprintln(term.Out, step)
	}
	return err
}
