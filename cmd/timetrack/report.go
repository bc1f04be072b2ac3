package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"os"

	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
)

type reportCommand struct {
	clientFlags
	Data string `placeholder:"DIR" help:"Read this data directory, instead of asking a collector."`
	scopeFlags
	Release  string `name:"service-version" placeholder:"VERSION" help:"Only this version of the service (default: all)."`
	Function string `placeholder:"NAME" help:"Show the callers and callees of this function or backend operation."`
	Format   string `short:"f" enum:"text,json,csv,folded,pprof" default:"text" help:"One of ${enum}."`
	Output   string `short:"o" placeholder:"FILE" help:"Write to this file instead of standard output."`
}

func (c reportCommand) Run(ctx context.Context, term *console) error {
	if c.Format == "pprof" && c.Output == "" && progress.IsTerminal(term.Out) {
		return errors.New("a profile is binary; write it with --output calls.pprof, then run `go tool pprof calls.pprof`")
	}
	params := c.values()
	for name, value := range map[string]string{"format": c.Format, "version": c.Release, "function": c.Function} {
		if value != "" {
			params.Set(name, value)
		}
	}
	read := c.fromCollector
	if c.Data != "" {
		read = c.fromDirectory
	}
	var report bytes.Buffer // Read whole, so that a failure leaves an earlier file as it was.
	task := progress.StartBytes(term.Err, "reading the report", 0)
	err := read(ctx, io.MultiWriter(&report, task), params)
	if task.Done(); err != nil {
		return err
	}
	if c.Output != "" {
		return os.WriteFile(c.Output, report.Bytes(), 0o666)
	}
	_, err = report.WriteTo(term.Out)
	return err
}

func (c reportCommand) fromCollector(ctx context.Context, w io.Writer, params url.Values) error {
	body, err := c.get(ctx, "/api/report", params)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

func (c reportCommand) fromDirectory(ctx context.Context, w io.Writer, params url.Values) error {
	return readSnapshot(ctx, c.Data, store.Options{}, func(q *query.Querier) error { return collector.WriteReport(ctx, w, q, params) })
}
