package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// journalName is the file that has each outcome as soon as it is known. Ginkgo reports only at the
// end of a sitting, and not at all if one of its processes has crashed.
const journalName = "outcomes.txt"

// verdict is the line with which Ginkgo begins its account of a test that has ended.
var verdict = regexp.MustCompile(`^• (\[FAILED\] )?\[[0-9.]+ seconds\]$`)

// journal reads Ginkgo's verbose output to its end, and writes "PASSED NAME" or "FAILED NAME" for each test.
// A name follows its verdict, except that one process alone prints it as the test begins.
func journal(output io.Reader, to io.Writer) error {
	lines := bufio.NewReader(output)
	for previous, name := "", ""; ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if labels := strings.LastIndex(line, " ["); strings.HasPrefix(line, "[") && labels > 0 {
			name = oneLine(strings.Replace(line[:labels], "[It] ", "", 1))
		}
		if match := verdict.FindStringSubmatch(previous); err == nil && match != nil && name != "" {
			word := map[bool]string{true: "PASSED", false: "FAILED"}[match[1] == ""]
			_, err = fmt.Fprintln(to, word, name)
			name = ""
		}
		if err != nil {
			return err
		}
		previous = strings.TrimSpace(line)
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// recall gives the tests that no report has settled their outcomes from the journal.
func (r run) recall(folder string) error {
	text, err := os.ReadFile(filepath.Join(folder, journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i, t := range r {
		switch line := " " + oneLine(t.name) + "\n"; {
		case t.outcome != waiting:
		case strings.Contains(string(text), "FAILED"+line):
			r[i].outcome, r[i].reason = failed, "Its sitting left no report; the cause is in output.log."
		case strings.Contains(string(text), "PASSED"+line):
			r[i].outcome = passed
		}
	}
	return err
}
