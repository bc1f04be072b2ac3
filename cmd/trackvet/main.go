// Trackvet checks uses of tracker.TimeTrack, and adds or removes them in bulk.
//
//	trackvet [-fix] [-diff] packages     report misuse, or repair it
//	trackvet add [-n] packages           time every function that takes a context
//	trackvet remove [-n] packages        take those lines out again
//
// The checks also run as go vet -vettool=$(which trackvet).
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/timetrack/timetrack/cmd/trackvet/internal/rewrite"
	"github.com/timetrack/timetrack/cmd/trackvet/misuse"
	"github.com/timetrack/timetrack/internal/progress"
)

var modes = map[string]rewrite.Mode{"add": rewrite.Add, "remove": rewrite.Remove}

func main() {
	if len(os.Args) < 2 || modes[os.Args[1]] == nil {
		check()
		return
	}
	if err := runMode(os.Args[1], os.Args[2:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "trackvet:", err)
		os.Exit(1)
	}
}

// check shows progress while the packages load, which means compiling all that they import. The checks take no time.
func check() {
	analyzer := *misuse.Analyzer
	if underGoVet := strings.HasSuffix(os.Args[len(os.Args)-1], ".cfg"); !underGoVet {
		loading := progress.Start(os.Stderr, "loading packages", 0)
		analyzer.Run = func(pass *analysis.Pass) (any, error) {
			loading.Done()
			return misuse.Analyzer.Run(pass)
		}
	}
	singlechecker.Main(&analyzer)
}

func runMode(mode string, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("trackvet "+mode, flag.ExitOnError)
	dryRun := flags.Bool("n", false, "list the files that would change, and change none")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("name the packages to change, as in: trackvet " + mode + " ./internal/mail")
	}
	task := progress.Start(os.Stderr, "reading packages", 0)
	changes, err := rewrite.Plan(modes[mode], flags.Args(), task)
	task.Done()
	if err != nil {
		return fmt.Errorf("%w\nno file was changed", err)
	}
	functions := 0
	for _, change := range changes {
		functions += change.Functions
		if *dryRun {
			fmt.Fprintln(out, change.Path)
		} else if err := os.WriteFile(change.Path, change.Source, 0o666); err != nil {
			return err
		}
	}
	verb := "changed"
	if *dryRun {
		verb = "would change"
	}
	fmt.Fprintf(out, "%s %d functions in %d files\n", verb, functions, len(changes))
	return nil
}
