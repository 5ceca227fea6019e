package differential

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
)

// allowance is a pattern from docs/compatibility.md for "KIND STEP PLACE", in which * is any text.
type allowance struct {
	pattern string
	matcher *regexp.Regexp
	used    atomic.Bool
}

var allowances []*allowance

func readListed() error {
	page, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		return err
	}
	_, section, _ := strings.Cut(string(page), "\n## Answers that differ\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if !strings.HasPrefix(line, "| ") || !strings.HasPrefix(cells[len(cells)-1], "`") {
			continue
		}
		if len(cells) != 4 || strings.TrimSpace(cells[2]) == "" {
			return fmt.Errorf("a row of docs/compatibility.md needs a request, an answer, a reason and patterns: %s", line)
		}
		for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[3], -1) {
			expression := strings.ReplaceAll(regexp.QuoteMeta(quoted[1]), `\*`, ".*")
			allowances = append(allowances, &allowance{pattern: quoted[1], matcher: regexp.MustCompile("^" + expression + "$")})
		}
	}
	return nil
}

func isListed(name string) (listed bool) {
	for _, a := range allowances {
		if a.matcher.MatchString(name) {
			a.used.Store(true)
			listed = true
		}
	}
	return listed
}

func unusedPatterns() (patterns []string) {
	for _, a := range allowances {
		if !a.used.Load() {
			patterns = append(patterns, a.pattern)
		}
	}
	return patterns
}
