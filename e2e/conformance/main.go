// Command conformance drives Kubernetes' conformance suite for scripts/conformance. A run is a folder
// with one of Ginkgo's reports for each sitting, so it can be stopped and continued.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// outputName is the file with all that the tests have said.
const outputName = "output.log"

// seed fixes the order of the tests, so that two runs can be compared. This order begins early with the
// test that waits a quarter of an hour on an engine that forbids privileged containers.
const seed = "11"

func main() {
	folder := flag.String("results", "", "the folder of the run")
	focus := flag.String("focus", "", "a regular expression that narrows the tests")
	parallel := flag.Int("parallel", 1, "how many tests run at once")
	flag.Parse()
	ok, err := do(flag.Arg(0), *folder, *focus, *parallel)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	if err != nil || !ok {
		os.Exit(1)
	}
}

func do(verb, folder, focus string, parallel int) (ok bool, err error) {
	wanted, err := regexp.Compile(focus)
	if err != nil {
		return false, fmt.Errorf("FOCUS is no regular expression: %w", err)
	}
	r, err := load(folder, wanted)
	if err != nil {
		return false, err
	}
	switch verb {
	case "prepare":
		return true, prepare(folder, r)
	case "run":
		return true, sit(folder, r, focus, parallel)
	case "report":
		if len(r) == 0 {
			return false, errors.New("no test has run: see that FOCUS matches the name of a conformance test")
		}
		junit := filepath.Join(folder, "junit.xml")
		if err := r.writeJUnit(junit); err != nil {
			return false, err
		}
		fmt.Print("JUnit: ", junit, "\n", r.summary())
		return r.count(failed)+r.count(waiting) == 0, nil
	}
	return false, errors.New("usage: conformance -results FOLDER prepare|run|report")
}

// prepare keeps a run that has tests left, and clears one that has ended.
func prepare(folder string, r run) error {
	if left := r.count(waiting); left > 0 {
		fmt.Printf("Continuing the run in %s, with %d of %d tests left.\n", folder, left, len(r))
		return nil
	}
	earlier, err := sittings(folder)
	for _, report := range earlier {
		err = errors.Join(err, os.Remove(report))
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(folder, journalName)), os.RemoveAll(filepath.Join(folder, outputName)))
}

// sit runs the tests that have no outcome yet. Ginkgo keeps the serial ones until the others have ended.
func sit(folder string, r run, focus string, parallel int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(r) == 0 {
		// A sitting that skips everything lists the tests, so that those which are left can always be counted.
		if err := ginkgo(ctx, folder, []string{"--skip", "."}); err != nil {
			return err
		}
	}
	choice := []string{"--procs", strconv.Itoa(parallel), "--focus", focus}
	for _, t := range r {
		if t.outcome != waiting {
			choice = append(choice, "--skip", regexp.QuoteMeta(t.name)+"$")
		}
	}
	return ginkgo(ctx, folder, choice)
}

// ginkgo runs the suite once. Tests that fail are no error.
func ginkgo(ctx context.Context, folder string, choice []string) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	kubeconfig, err := filepath.Abs(filepath.Join(os.Getenv("WHERRY_DIR"), "kubeconfig"))
	if err != nil {
		return err
	}
	report := time.Now().UTC().Format("sitting-20060102-150405.000.json")
	command := exec.CommandContext(ctx, "bin/ginkgo", slices.Concat(choice, []string{
		"-v", "--seed", seed, "--timeout=24h", "--silence-skips", "--no-color", "--label-filter=Conformance", "--output-dir", folder, "--json-report", report,
		"bin/e2e.test", "--", "--kubeconfig", kubeconfig, "--kubectl-path", filepath.Join(checkout, "bin/kubectl"), "--provider=skeleton", "--disable-log-dump",
	})...)
	// It asks Go which Ginkgo the suite was built with, and would be told of the checkout's own modules.
	command.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=-modfile="+filepath.Join(checkout, "tools/conformance/go.mod"))
	// Its processes must hear of an interrupt only once, or they drop their clean-up and then the report.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
	ended := follow(command, folder)
	if _, err := os.Stat(filepath.Join(folder, report)); err != nil {
		return fmt.Errorf("the suite left no report: %w", errors.Join(ended, err))
	}
	return nil
}

// follow runs Ginkgo with its output in a file, and shows and keeps each outcome.
func follow(command *exec.Cmd, folder string) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	var files []*os.File
	for _, name := range []string{outputName, journalName} {
		file, err := os.OpenFile(filepath.Join(folder, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	output, err := command.StdoutPipe()
	if command.Stderr = os.Stderr; err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	err = journal(io.TeeReader(output, files[0]), io.MultiWriter(files[1], os.Stdout))
	return errors.Join(err, output.Close(), command.Wait())
}
