package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheReportJudgesMediansInTheRightDirection(t *testing.T) {
	var taken samples
	for _, given := range []struct {
		row          row
		ours, theirs []float64
	}{
		{createsRow, []float64{100, 3000, 9000}, []float64{1000, 1000}},
		{bindRow, []float64{100}, []float64{200}},
		{latencyRow, []float64{1, 2}, []float64{5}},
		{podRow, []float64{500}, []float64{500}},
		{firstListRow, []float64{30}, []float64{10}},
		{startRow, []float64{4}, nil},
	} {
		for column, values := range map[side][]float64{wherry: given.ours, peer: given.theirs} {
			for _, value := range values {
				taken = append(taken, sample{given.row.name, given.row.unit, string(column), value})
			}
		}
	}
	var out strings.Builder
	printComparison(&out, taken)
	got := strings.Split(strings.TrimSpace(out.String()), "\n")[1:]
	want := []string{
		"Create 5,000 ConfigMaps, 64 clients /s 3000 (100–9000) 1000 (1000–1000) 3.00× reaches 2.5×; the goal is 4×",
		"The same from one client, median ms 1.5 (1–2) 5 0.30× reaches the goal, 0.35×",
		"The first such list ms 30 10 3.00×",
		"Deployment to 2,000 bound pods /s 100 200 0.50× MISSES 4×",
		"Deployment to a Ready pod ms 500 500 1.00× MISSES 0.75×",
		"Empty data to a Ready node s 4",
	}
	if len(got) != len(want) {
		t.Fatalf("the report is\n%s", &out)
	}
	for i, line := range got {
		if line = strings.Join(strings.Fields(line), " "); line != want[i] {
			t.Errorf("got  %s\nwant %s", line, want[i])
		}
	}
}

func TestReadingProcesses(t *testing.T) {
	if got := secondsOf("7 (a) b) S 1 7 7 0 -1 4194560 9 9 9 9 100 50 20 30 20 0 1 0 5"); got != 2 {
		t.Errorf("200 ticks are %v seconds", got)
	}
	if got := pssOf("00400000-7ffd ---p 0 00:00 0 [rollup]\nRss:   9000 kB\nPss:   3072 kB\nPss_Anon: 1024 kB\n"); got != 3 {
		t.Errorf("3072 kB are %v MiB", got)
	}
	if _, err := memory([]process{{name: "gone", pid: -os.Getpid()}}); err == nil {
		t.Error("a part of the cluster that has stopped was counted as taking nothing")
	}
}
