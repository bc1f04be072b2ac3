package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
)

type backupCommand struct {
	configFlags
	File string `arg:"" help:"The new file to write."`
}

func (c backupCommand) Run(ctx context.Context, term *console) error {
	cfg, err := c.load()
	if err != nil {
		return err
	}
	task := progress.StartBytes(term.Err, "copying", 0)
	err = store.Backup(ctx, cfg.Data, c.File, task.Set)
	if task.Done(); err != nil {
		return err
	}
	info, err := os.Stat(c.File)
	if err != nil {
		return err
	}
	fmt.Fprintf(term.Out, "Wrote %s (%s).\n", c.File, humanize.Bytes(uint64(info.Size())))
	return nil
}

type restoreCommand struct {
	configFlags
	File string `arg:"" help:"A file that timetrack backup wrote."`
}

func (c restoreCommand) Run(ctx context.Context, term *console) error {
	cfg, err := c.load()
	if err != nil {
		return err
	}
	task := progress.StartBytes(term.Err, "checking, then copying", 0)
	err = store.Restore(ctx, c.File, cfg.Data, task.Set)
	if task.Done(); err != nil {
		return err
	}
	fmt.Fprintf(term.Out, "Restored %s into %s.\n", c.File, cfg.Data)
	return nil
}

// readSnapshot queries a snapshot of a data directory. Opening it would lock out its collector, and would delete
// whatever these options keep less long than the collector's own.
func readSnapshot(ctx context.Context, dataDir string, options store.Options, read func(*query.Querier) error) error {
	return store.ReadSnapshot(ctx, dataDir, options, func(s *store.Store) error { return read(query.New(s)) })
}
