package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/internal/progress"
)

type fieldsCommand struct{}

func (fieldsCommand) Run(term *console) error {
	_, err := io.WriteString(term.Out, index.DefaultTable)
	return err
}

type statsCommand struct{ systemFlags }

func (c statsCommand) Run(ctx context.Context, term *console) error {
	system, err := indexsvc.Connect(c.options(term))
	if err != nil {
		return err
	}
	stats, err := system.Index().CacheStats(ctx)
	if err == nil {
		fmt.Fprintf(term.Out, "cache: %.1f%% hits (%d of %d), %d entries, %d bytes\n",
			100*stats.HitRate, stats.Hits, stats.Hits+stats.Misses, stats.Entries, stats.Bytes)
	}
	return err
}

// indexData is IndexServer's data, reached directly or through the server.
type indexData interface {
	Check(context.Context, barrel.Progress) (barrel.Report, error)
	Backup(context.Context, io.Writer, barrel.Progress) (barrel.Report, error)
}

// withIndexData opens the folder, unless IndexServer has it open or was given an address.
// Damage shows in the Report, not the error.
func (f systemFlags) withIndexData(term *console, label string, use func(indexData, barrel.Progress) (barrel.Report, error)) (barrel.Report, error) {
	task := progress.Start(term.Err, label, 0)
	defer task.Done()
	showGroups := func(done, total int) { task.Set(int64(done), int64(total)) }
	options := f.options(term)
	if dir := options.PartDir(indexsvc.IndexServer); f.At[indexsvc.IndexServer] == "" {
		if _, err := os.Stat(dir); err != nil {
			return barrel.Report{}, fmt.Errorf("%s holds no IndexServer data: %w", f.Data, err)
		}
		store, err := barrel.Open(dir, barrel.Options{})
		if err == nil {
			report, err := use(store, showGroups)
			if errors.Is(err, barrel.ErrCorrupt) {
				err = nil
			}
			return report, errors.Join(err, store.Close())
		}
		if !errors.Is(err, barrel.ErrLocked) {
			return barrel.Report{}, err
		}
	}
	system, err := indexsvc.Connect(options)
	if err != nil {
		return barrel.Report{}, err
	}
	return use(system.Index(), showGroups)
}

func printReport(term *console, report barrel.Report) error {
	fmt.Fprintf(term.Out, "groups: %d, intact values: %d, bytes: %d, faults: %d\n", report.Groups, report.Values, report.Bytes, report.Faults)
	for _, detail := range report.Details {
		fmt.Fprintln(term.Out, detail)
	}
	if report.Faults > 0 {
		return barrel.ErrCorrupt
	}
	return nil
}

type checkCommand struct{ systemFlags }

func (c checkCommand) Run(ctx context.Context, term *console) error {
	report, err := c.withIndexData(term, "Checking groups", func(data indexData, show barrel.Progress) (barrel.Report, error) {
		return data.Check(ctx, show)
	})
	if err != nil {
		return err
	}
	return printReport(term, report)
}

type backupCommand struct {
	systemFlags
	File string `arg:"" help:"The file to write. It must not exist."`
}

// Run never replaces a file, since an older backup may hold the only good copy of a damaged value.
func (c backupCommand) Run(ctx context.Context, term *console) error {
	if _, err := os.Lstat(c.File); err == nil {
		return fmt.Errorf("%s already exists", c.File)
	}
	draft, err := os.CreateTemp(filepath.Dir(c.File), ".backup-*")
	if err != nil {
		return err
	}
	report, err := c.withIndexData(term, "Copying groups", func(data indexData, show barrel.Progress) (barrel.Report, error) {
		return data.Backup(ctx, draft, show)
	})
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), c.File)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return printReport(term, report)
}

type restoreCommand struct {
	systemFlags
	File *os.File `arg:"" help:"A file that \"backup\" wrote."`
}

func (c restoreCommand) Run(ctx context.Context, term *console) error {
	info, err := c.File.Stat()
	if err != nil {
		return errors.Join(err, c.File.Close())
	}
	task := progress.StartBytes(term.Err, "Restoring", info.Size())
	report, err := barrel.Restore(ctx, c.options(term).PartDir(indexsvc.IndexServer), io.TeeReader(c.File, task))
	task.Done()
	if err = errors.Join(err, c.File.Close()); err != nil {
		return err
	}
	return printReport(term, report)
}
