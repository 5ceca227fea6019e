package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

type outcome int

const (
	waiting outcome = iota
	passed
	failed
	skipped
)

type test struct {
	name    string
	outcome outcome
	took    time.Duration
	// reason is why it failed or was skipped.
	reason string
}

// area is the group in Kubernetes that owns a test.
func (t test) area() string {
	tag, _, _ := strings.Cut(t.name, "]")
	return strings.TrimPrefix(tag, "[sig-")
}

// run is the tests that were asked for, in the order of their names.
type run []test

// spec is what Ginkgo reports of a test. It lists those that it did not run too.
type spec struct {
	ContainerHierarchyTexts  []string
	ContainerHierarchyLabels [][]string
	LeafNodeText             string
	LeafNodeLabels           []string
	State                    string
	NumAttempts              int
	RunTime                  time.Duration
	Failure                  struct{ Message, ForwardedPanic string }
}

func (s spec) test() test {
	texts := slices.DeleteFunc(append(s.ContainerHierarchyTexts, s.LeafNodeText), func(text string) bool { return text == "" })
	t := test{name: strings.Join(texts, " "), took: s.RunTime, reason: strings.TrimSpace(s.Failure.Message + "\n" + s.Failure.ForwardedPanic)}
	switch {
	case s.NumAttempts == 0 || s.State == "interrupted":
	case s.State == "passed":
		t.outcome = passed
	case s.State == "skipped":
		t.outcome = skipped
	default:
		t.outcome = failed
	}
	return t
}

func sittings(folder string) ([]string, error) {
	return filepath.Glob(filepath.Join(folder, "sitting-*.json"))
}

// load reads a run's sittings. A test's first outcome stands.
func load(folder string, focus *regexp.Regexp) (run, error) {
	reports, err := sittings(folder)
	if err != nil {
		return nil, err
	}
	tests := map[string]test{}
	for _, report := range reports {
		var suites []struct {
			SuiteDescription string
			SpecReports      []spec
		}
		text, err := os.ReadFile(report)
		if err == nil {
			err = json.Unmarshal(text, &suites)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s, which can be removed to run its tests again: %w", report, err)
		}
		for _, suite := range suites {
			for _, s := range suite.SpecReports {
				t, labels := s.test(), slices.Concat(append(s.ContainerHierarchyLabels, s.LeafNodeLabels)...)
				if slices.Contains(labels, "Conformance") && focus.MatchString(suite.SuiteDescription+" "+t.name) && tests[t.name].outcome == waiting {
					tests[t.name] = t
				}
			}
		}
	}
	r := run(slices.SortedFunc(maps.Values(tests), func(a, b test) int { return strings.Compare(a.name, b.name) }))
	return r, r.recall(folder)
}

func (r run) count(of outcome) (n int) {
	for _, t := range r {
		if t.outcome == of {
			n++
		}
	}
	return n
}
