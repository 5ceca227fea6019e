package main

import (
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// summary names what did not pass, counts by area, and ends with the totals.
func (r run) summary() string {
	var text []byte
	areas := map[string]run{}
	for _, t := range r {
		areas[t.area()] = append(areas[t.area()], t)
		if word := map[outcome]string{failed: "FAILED", skipped: "SKIPPED"}[t.outcome]; word != "" {
			firstLine, _, _ := strings.Cut(t.reason, "\n")
			text = fmt.Appendf(text, "%s %s\n    %.300s\n", word, t.name, firstLine)
		}
	}
	for _, area := range slices.Sorted(maps.Keys(areas)) {
		text = fmt.Appendf(text, "%-16s %3d of %3d\n", area, areas[area].count(passed), len(areas[area]))
	}
	if left := r.count(waiting); left > 0 {
		text = fmt.Appendf(text, "This run is partial, with %d of %d tests left: the same command continues it.\n", left, len(r))
	}
	return fmt.Sprintf("%s%d passed, %d failed, %d skipped\n", text, r.count(passed), r.count(failed), r.count(skipped))
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Seconds float64      `xml:"time,attr"`
	Failure *junitReason `xml:"failure"`
	Skipped *junitReason `xml:"skipped"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
}

func (r run) writeJUnit(path string) error {
	suite := struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}{Name: "Kubernetes conformance", Tests: len(r), Failures: r.count(failed), Skipped: r.count(skipped) + r.count(waiting)}
	for _, t := range r {
		c := junitCase{Name: t.name, Class: t.area(), Seconds: t.took.Seconds()}
		switch t.outcome {
		case failed:
			c.Failure = &junitReason{t.reason}
		case skipped:
			c.Skipped = &junitReason{t.reason}
		case waiting:
			c.Skipped = &junitReason{"The run was stopped before this test."}
		case passed:
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(xml.Header), text...), 0o600)
}
