package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// sitting writes a report of tests given as "NAME STATE ATTEMPTS LABEL".
func sitting(t *testing.T, folder string, number int, tests ...string) {
	t.Helper()
	var specs []string
	for _, test := range tests {
		f := strings.Fields(test)
		specs = append(specs, fmt.Sprintf(
			`{"ContainerHierarchyTexts": ["[sig-apps]", ""], "LeafNodeText": %q, "State": %q, "NumAttempts": %s, "LeafNodeLabels": [%q], "Failure": {"Message": "why"}}`,
			f[0], f[1], f[2], f[3]))
	}
	report := `[{"SpecReports": [` + strings.Join(specs, ",") + `]}]`
	if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("sitting-%d.json", number)), []byte(report), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAStoppedRunContinuesAndAnEndedOneBeginsAgain(t *testing.T) {
	folder := t.TempDir()
	expect := func(ending string) {
		t.Helper()
		r, err := load(folder, regexp.MustCompile(` [a-e]$`))
		if err != nil || !strings.HasSuffix(r.summary(), ending) {
			t.Fatalf("got %v and\n%swant the ending\n%s", err, r.summary(), ending)
		}
		if err := prepare(folder, r); err != nil {
			t.Fatal(err)
		}
	}
	sitting(t, folder, 1, "a passed 1 Conformance", "b timedout 1 Conformance", "c interrupted 1 Conformance",
		"d skipped 0 Conformance", "e skipped 0 Other", "unfocused skipped 0 Conformance")
	expect("2 of 4 tests left: the same command continues it.\n1 passed, 1 failed, 0 skipped\n")

	if err := os.WriteFile(filepath.Join(folder, journalName), []byte("PASSED [sig-apps] c\nPASSED [sig-apps] dd\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("1 of 4 tests left: the same command continues it.\n2 passed, 1 failed, 0 skipped\n")

	sitting(t, folder, 2, "a skipped 0 Conformance", "b passed 1 Conformance", "c skipped 0 Conformance", "d skipped 1 Conformance")
	expect("FAILED [sig-apps] b\n    why\nSKIPPED [sig-apps] d\n    why\napps               2 of   4\n2 passed, 1 failed, 1 skipped\n")
	expect("0 passed, 0 failed, 0 skipped\n")
}

func TestTheJournalHasOnlyTheTestsThatEnded(t *testing.T) {
	var got strings.Builder
	err := journal(strings.NewReader(`• [0.250 seconds]
[sig-apps] a [Conformance] [sig-apps, Conformance]
• [FAILED] [9.000 seconds]
[sig-apps] [It] b [Conformance] [sig-apps, Conformance]
• [INTERRUPTED] [9.000 seconds]
[sig-apps] [It] c [Conformance] [sig-apps, Conformance]
------------------------------
[sig-apps] alone [Conformance] [sig-apps, Conformance]
  STEP: a step [with brackets]
• [1.000 seconds]
------------------------------
`), &got)
	if want := "PASSED [sig-apps] a [Conformance]\nFAILED [sig-apps] b [Conformance]\nPASSED [sig-apps] alone [Conformance]\n"; err != nil || got.String() != want {
		t.Errorf("got %q and %v, want %q", got.String(), err, want)
	}
}
