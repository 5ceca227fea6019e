package meter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	cgroupMount = "host/cgroup"
	// tick is the unit of /proc/stat on every architecture that Docker runs on.
	tick = 10 * time.Millisecond
)

var errNoCgroups = errors.New("the agent cannot see the host's cgroups: give it `cgroup: host` and /host/cgroup, as compose.yaml does")

// counters are the CPU time used so far, and the bytes in use now.
type counters struct {
	cpu        time.Duration
	workingSet int64
}

// cgroup is a container's folders: one in version 2, and one for each controller in version 1.
type cgroup struct{ unified, cpu, memory, pids string }

func findCgroup(root fs.FS, pid int, id string) (cgroup, error) {
	memberships, err := fs.ReadFile(root, fmt.Sprintf("proc/%d/cgroup", pid))
	if err != nil {
		return cgroup{}, err
	}
	var found cgroup
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, folder, _ := strings.Cut(rest, ":")
		steps := strings.Split(folder, "/")
		if slices.Contains(steps, "..") {
			return cgroup{}, errNoCgroups
		}
		// An init system in the container moves itself into a group below the container's.
		if own := slices.IndexFunc(steps, func(step string) bool { return strings.Contains(step, id) }); own >= 0 {
			folder = path.Join(steps[:own+1]...)
		}
		for controller := range strings.SplitSeq(controllers, ",") {
			switch controller {
			case "":
				found.unified = path.Join(cgroupMount, folder)
			case "cpuacct":
				found.cpu = path.Join(cgroupMount, controller, folder)
			case "pids":
				found.pids = path.Join(cgroupMount, controller, folder)
			case "memory":
				found.memory = path.Join(cgroupMount, controller, folder)
			}
		}
	}
	if _, err := fs.Stat(root, cgroupMount); err != nil {
		return cgroup{}, errNoCgroups
	}
	return found, nil
}

func (c cgroup) read(root fs.FS) (counters, error) {
	r := reader{root: root}
	var cpu, used, inactive int64
	// A host with version 1 may mount version 2 as well, without controllers.
	if c.memory != "" {
		cpu = r.number(c.cpu+"/cpuacct.usage", "")
		used, inactive = r.number(c.memory+"/memory.usage_in_bytes", ""), r.number(c.memory+"/memory.stat", "total_inactive_file ")
	} else {
		cpu = r.number(c.unified+"/cpu.stat", "usage_usec ") * int64(time.Microsecond)
		used, inactive = r.number(c.unified+"/memory.current", ""), r.number(c.unified+"/memory.stat", "inactive_file ")
	}
	return counters{time.Duration(cpu), max(0, used-inactive)}, r.err
}

func readHost(root fs.FS) (counters, error) {
	r := reader{root: root}
	// The columns are user, nice, system, idle, iowait, irq and softirq.
	times := r.numbers("proc/stat", "cpu ", 7)
	busy := times[0] + times[1] + times[2] + times[5] + times[6]
	const memory = "proc/meminfo"
	kibibytes := r.number(memory, "MemTotal:") - r.number(memory, "MemFree:") - r.number(memory, "Inactive(file):")
	return counters{time.Duration(busy) * tick, max(0, kibibytes<<10)}, r.err
}

// reader keeps its first error.
type reader struct {
	root fs.FS
	err  error
}

func (r *reader) number(file, label string) int64 { return r.numbers(file, label, 1)[0] }

// numbers returns the first n numbers on the line of a file that starts with label.
func (r *reader) numbers(file, label string, n int) []int64 {
	numbers := make([]int64, n)
	text, err := fs.ReadFile(r.root, file)
	r.err = cmp.Or(r.err, err)
	for line := range strings.Lines(string(text)) {
		rest, found := strings.CutPrefix(line, label)
		if words := strings.Fields(rest); found && len(words) >= n {
			for i := range numbers {
				numbers[i], err = strconv.ParseInt(words[i], 10, 64)
				r.err = cmp.Or(r.err, err)
			}
			return numbers
		}
	}
	r.err = cmp.Or(r.err, fmt.Errorf("/%s has no figure %q", file, label))
	return numbers
}
