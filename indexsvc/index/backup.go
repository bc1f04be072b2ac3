package index

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

const spoolPrefix = ".backup-"

// A status is one line of the reply to Check or Backup. The last has a Report or an Error, and a backup follows it.
type status struct {
	Done   int            `json:"done,omitempty"`
	Total  int            `json:"total,omitempty"`
	Report *barrel.Report `json:"report,omitempty"`
	Error  string         `json:"error,omitempty"`
}

// sendStatus runs a walk of the store, and reports whether it reached the end. Damage is in the Report, and no error.
func sendStatus(ctx context.Context, w http.ResponseWriter, walk func(barrel.Progress) (barrel.Report, error)) (err error) {
	tracker.MarkStream(ctx) // It takes as long as there is data, which says nothing about latency.
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	lines := json.NewEncoder(w)
	report, err := walk(func(done, total int) {
		_ = lines.Encode(status{Done: done, Total: total}) // If the caller has gone, ctx ends the walk.
		_ = http.NewResponseController(w).Flush()
	})
	if err != nil && !errors.Is(err, barrel.ErrCorrupt) {
		return errors.Join(err, lines.Encode(status{Error: err.Error()}))
	}
	return lines.Encode(status{Report: &report})
}

func (s *Server) serveCheck(w http.ResponseWriter, r *http.Request) {
	_ = sendStatus(r.Context(), w, func(progress barrel.Progress) (barrel.Report, error) { // The caller has been told.
		return s.Storage.blocks.Check(r.Context(), progress)
	})
}

// serveBackup goes through a local file, so that a slow caller never holds a group's lock.
func (s *Server) serveBackup(w http.ResponseWriter, r *http.Request) {
	spool, err := os.CreateTemp(s.Storage.dir, spoolPrefix)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { _, _ = spool.Close(), os.Remove(spool.Name()) }()
	if sendStatus(r.Context(), w, func(progress barrel.Progress) (barrel.Report, error) {
		return s.Storage.blocks.Backup(r.Context(), spool, progress)
	}) != nil {
		return
	}
	if _, err = spool.Seek(0, io.SeekStart); err == nil {
		_, err = io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{spool}, make([]byte, 1<<20))
	}
	if err != nil {
		panic(http.ErrAbortHandler) // The caller must not take half a backup for a whole one.
	}
}

// removeSpools clears away what a crash during a backup left. Each is as large as all the data.
func removeSpools(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), spoolPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Check runs the consistency check. Faults are in the Report, not the error.
func (c Client) Check(ctx context.Context, progress barrel.Progress) (barrel.Report, error) {
	return c.follow(ctx, "Check", io.Discard, progress)
}

// Backup writes a backup for [barrel.Restore] to w. Damaged values are in the Report, not the error.
func (c Client) Backup(ctx context.Context, w io.Writer, progress barrel.Progress) (barrel.Report, error) {
	return c.follow(ctx, "Backup", w, progress)
}

func (c Client) follow(ctx context.Context, operation string, rest io.Writer, progress barrel.Progress) (barrel.Report, error) {
	response, err := rpc.Stream(ctx, rpc.Peer(c), operation, rpc.None{})
	if err != nil {
		return barrel.Report{}, err
	}
	defer response.Body.Close()
	for reader := bufio.NewReader(response.Body); ; {
		var latest status
		line, err := reader.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(line, &latest)
		}
		switch {
		case err != nil:
			return barrel.Report{}, fmt.Errorf("%s.%s: %w", c.Name, operation, err)
		case latest.Error != "":
			return barrel.Report{}, fmt.Errorf("%s.%s: %s", c.Name, operation, latest.Error)
		case latest.Report != nil:
			_, err = io.Copy(rest, reader)
			return *latest.Report, err
		case progress != nil:
			progress(latest.Done, latest.Total)
		}
	}
}
