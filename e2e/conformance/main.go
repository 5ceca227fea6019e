// Command conformance drives Kubernetes' conformance suite for scripts/conformance. A run is a folder
// with one of Ginkgo's reports for each sitting, so it can be stopped and continued.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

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
	return err
}

// sit runs the tests that have no outcome yet. Ginkgo keeps the serial ones until the others have ended.
func sit(folder string, r run, focus string, parallel int) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	kubeconfig, err := filepath.Abs(filepath.Join(os.Getenv("WHERRY_DIR"), "kubeconfig"))
	if err != nil {
		return err
	}
	report := time.Now().UTC().Format("sitting-20060102-150405.json")
	arguments := []string{
		"--procs", strconv.Itoa(parallel), "--timeout=24h", "--silence-skips", "--no-color", "--label-filter=Conformance",
		"--focus", focus, "--output-dir", folder, "--json-report", report,
	}
	for _, t := range r {
		if t.outcome != waiting {
			arguments = append(arguments, "--skip", regexp.QuoteMeta(t.name)+"$")
		}
	}
	arguments = append(arguments, "bin/e2e.test", "--",
		"--kubeconfig", kubeconfig, "--kubectl-path", filepath.Join(checkout, "bin/kubectl"), "--provider=skeleton", "--disable-log-dump")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ginkgo := exec.CommandContext(ctx, "bin/ginkgo", arguments...)
	ginkgo.Stdout, ginkgo.Stderr = os.Stdout, os.Stderr
	// It asks Go which Ginkgo the suite was built with, and would be told of the checkout's own modules.
	ginkgo.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=-modfile="+filepath.Join(checkout, "tools/conformance/go.mod"))
	// Its processes must hear of an interrupt only once, or they drop their clean-up and then the report.
	ginkgo.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ginkgo.Cancel = func() error { return syscall.Kill(-ginkgo.Process.Pid, syscall.SIGINT) }
	ended := ginkgo.Run()
	if _, err := os.Stat(filepath.Join(folder, report)); err != nil {
		return fmt.Errorf("the suite left no report: %w", errors.Join(ended, err))
	}
	return nil
}
