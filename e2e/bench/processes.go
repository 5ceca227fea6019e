package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// part is what a process is counted as.
type part string

const (
	controlPart part = "control"
	nodePart    part = "node"
	runtimePart part = "runtime"
	// checkPart is a health check that is under way. The time to start one is the runtime's.
	checkPart part = "check"
)

// process stands for itself and its descendants.
type process struct {
	part part
	name string
	pid  int
}

func (l layout) only(parts ...part) []process {
	return slices.DeleteFunc(slices.Clone(l.processes), func(p process) bool { return !slices.Contains(parts, p.part) })
}

func family(pid int) []int {
	all := []int{pid}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // A thread that has ended has none.
		for child := range strings.FieldsSeq(string(children)) {
			if number, err := strconv.Atoi(child); err == nil {
				all = append(all, family(number)...)
			}
		}
	}
	return all
}

// usage is something that processes take, by their names.
type usage map[string]float64

func (u usage) total() (sum float64) {
	for _, value := range u {
		sum += value
	}
	return sum
}

func (u usage) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(u)) {
		parts = append(parts, name+" "+figure(u[name]))
	}
	return strings.Join(parts, ", ")
}

// measure adds up what read finds in one of each process' files. A descendant may end meanwhile, but not a part of the cluster.
func measure(processes []process, file string, read func(string) float64) (usage, error) {
	u := usage{}
	for _, p := range processes {
		for _, pid := range family(p.pid) {
			content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
			if err == nil {
				u[p.name] += read(string(content))
			} else if pid == p.pid {
				return nil, fmt.Errorf("%s has stopped: %w", p.name, err)
			}
		}
	}
	return u, nil
}

// memory returns proportional set sizes in MiB.
func memory(processes []process) (usage, error) { return measure(processes, "smaps_rollup", pssOf) }

func pssOf(rollup string) (mebibytes float64) {
	_, rest, _ := strings.Cut(rollup, "\nPss:")
	_, _ = fmt.Sscan(rest, &mebibytes) // A process that is ending has none.
	return mebibytes / 1024
}

// processorTime returns seconds so far, with those of children that have ended.
func processorTime(processes []process) (usage, error) { return measure(processes, "stat", secondsOf) }

func secondsOf(stat string) (seconds float64) {
	const tick = 10 * time.Millisecond
	// The name, in brackets, may have spaces and brackets of its own.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	for _, field := range fields[11:15] {
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks * tick.Seconds()
	}
	return seconds
}

// processorDuring returns the seconds that processes took while work ran.
func processorDuring(processes []process, work func() error) (usage, error) {
	before, err := processorTime(processes)
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	after, err := processorTime(processes)
	for name := range after {
		after[name] -= before[name]
	}
	return after, err
}
