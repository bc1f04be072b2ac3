// Package rewrite adds the TimeTrack line to functions, and removes it.
//
// It works on syntax alone, so it covers the files of every platform and build tag, and a module that does not yet
// require the tracker. It edits text rather than printing a syntax tree, so all other lines stay as they are.
package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/go/packages"

	"github.com/timetrack/timetrack/cmd/trackvet/misuse"
	"github.com/timetrack/timetrack/internal/progress"
)

// A Mode records its edits in a file, and returns the number of functions that they change.
type Mode func(*File) int

// A Change is the new text of one file.
type Change struct {
	Path      string
	Source    []byte
	Functions int
}

// Plan returns what a mode would change in the packages that match the patterns. It writes nothing.
// Tests and generated files are left alone, and packages outside the main module are refused.
// The task, which may be nil, counts packages.
func Plan(mode Mode, patterns []string, task *progress.Task) ([]Change, error) {
	matched, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedModule}, patterns...)
	if err != nil {
		return nil, err
	}
	if len(matched) == 0 {
		return nil, fmt.Errorf("no package matches %s", strings.Join(patterns, " "))
	}
	task.Set(0, int64(len(matched)))
	changes, errs := make([][]Change, len(matched)), make([]error, len(matched))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, pkg := range matched {
		workers.Go(func() error {
			defer task.Add(1)
			changes[i], errs[i] = planPackage(mode, pkg)
			return errs[i]
		})
	}
	if workers.Wait() != nil {
		return nil, cmp.Or(errs...) // the first in order, whichever came first in time
	}
	return slices.Concat(changes...), nil
}

func planPackage(mode Mode, pkg *packages.Package) ([]Change, error) {
	switch {
	case len(pkg.Errors) > 0:
		return nil, errors.New(pkg.Errors[0].Msg)
	case pkg.Module == nil || !pkg.Module.Main:
		return nil, fmt.Errorf("%s is not a package of the main module", pkg.PkgPath)
	case strings.HasPrefix(pkg.PkgPath+"/", misuse.TrackerPath+"/"):
		return nil, nil // the tracker cannot time itself
	}
	files, err := parsePackage(pkg)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, file := range files {
		if functions := mode(file); functions > 0 {
			source, err := file.edited()
			if err != nil {
				return nil, err
			}
			changes = append(changes, Change{file.path, source, functions})
		}
	}
	return changes, nil
}

// parsePackage returns the files that may be edited, each knowing the names that the whole package declares.
func parsePackage(pkg *packages.Package) ([]*File, error) {
	entries, err := os.ReadDir(pkg.Dir)
	if err != nil {
		return nil, err
	}
	var files []*File
	declared := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Join(pkg.Dir, entry.Name())
		isTest := strings.HasSuffix(path, "_test.go")
		isSource := slices.Contains(pkg.GoFiles, path) || slices.Contains(pkg.IgnoredFiles, path) && strings.HasSuffix(path, ".go")
		if !isTest && !isSource {
			continue
		}
		file, err := parseFile(path, declared)
		if err != nil {
			return nil, err
		}
		if file.syntax.Name.Name != pkg.Name {
			continue
		}
		file.declareNames()
		if !isTest && !ast.IsGenerated(file.syntax) {
			files = append(files, file)
		}
	}
	return files, nil
}
