package meter

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/node-agent/engine"
)

// machine has the kernel's files as they are after some time at a quarter of a core.
type machine struct {
	began   time.Time
	files   func(cpu time.Duration) map[string]string
	running []engine.Occupant
}

func (m *machine) Open(name string) (fs.File, error) {
	all := fstest.MapFS{}
	for file, text := range m.files(time.Since(m.began) / 4) {
		all[file] = &fstest.MapFile{Data: []byte(text)}
	}
	return all.Open(name)
}

func (m *machine) Running(context.Context) ([]engine.Occupant, error) {
	return append([]engine.Occupant(nil), m.running...), nil
}

func (*machine) PID(_ context.Context, id string) (int, error) {
	return map[string]int{"abc": 7}[id], nil
}

func meterOf(files func(time.Duration) map[string]string) (*Meter, *machine) {
	m := &machine{time.Now(), files, []engine.Occupant{{ID: "abc", Pod: "web", Name: "app"}, {ID: "ended", Pod: "job", Name: "app"}}}
	return &Meter{Engine: m, Root: m}, m
}

func version1(cpu time.Duration) map[string]string {
	return map[string]string{
		"proc/7/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/docker/abc\n",
		"host/cgroup/cpuacct/docker/abc/cpuacct.usage":        fmt.Sprintln(cpu.Nanoseconds()),
		"host/cgroup/memory/docker/abc/memory.usage_in_bytes": "5000\n",
		"host/cgroup/memory/docker/abc/memory.stat":           "inactive_file 1\ntotal_inactive_file 2000\n",
	}
}

func version2(cpu time.Duration) map[string]string {
	const folder = "host/cgroup/system.slice/docker-abc.scope/"
	return map[string]string{
		"proc/7/cgroup":           "0::/system.slice/docker-abc.scope/init.scope\n",
		folder + "cpu.stat":       fmt.Sprintf("usage_usec %d\nuser_usec 1\n", cpu.Microseconds()),
		folder + "memory.current": "5000\n",
		folder + "memory.stat":    "active_file 1\ninactive_file 2000\n",
	}
}

func describe(f *wherryv1.Figures) string {
	return fmt.Sprintf("%dm %dB over %s", f.GetNanoCores()/1e6, f.GetWorkingSetBytes(), f.GetWindow().AsDuration())
}

func TestBothVersionsOfCgroupsGiveTheSameFigures(t *testing.T) {
	for _, files := range []func(time.Duration) map[string]string{version1, version2} {
		synctest.Test(t, func(t *testing.T) {
			m, kernel := meterOf(files)
			for _, step := range []struct {
				after, takes time.Duration
				window       string
			}{
				{0, time.Second, "1s"}, {0, 0, "1s"}, {15 * time.Second, 0, "15s"}, {2 * time.Second, 0, "17s"},
				{9 * time.Second, 0, "11s"}, {time.Hour, time.Second, "1s"},
			} {
				time.Sleep(step.after)
				asked := time.Now()
				usage, err := m.Measure(t.Context(), &wherryv1.Measure{PodUids: []string{"web", "job"}})
				if err != nil || len(usage.GetContainers()) != 1 {
					t.Fatalf("got %v, %v; want the one container that is still there", usage, err)
				}
				if got, want := describe(usage.GetContainers()[0].GetFigures()), "250m 3000B over "+step.window; got != want || time.Since(asked) != step.takes {
					t.Errorf("%s later: got %s after %s, want %s after %s", step.after, got, time.Since(asked), want, step.takes)
				}
			}
			kernel.running = nil
			if _, err := m.Measure(t.Context(), &wherryv1.Measure{PodUids: []string{"web"}}); err != nil || len(m.containers) > 0 {
				t.Errorf("a container that has gone is remembered (%v)", err)
			}
		})
	}
}

func TestTheHostsIdleTimeAndDroppableCacheDoNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := meterOf(func(cpu time.Duration) map[string]string {
			return map[string]string{
				"proc/stat":    fmt.Sprintf("cpu  %d %[1]d %[1]d %[1]d %[1]d %[1]d %[1]d 0\ncpu0 1 1 1 1 1 1 1 0\n", int64(cpu/tick)),
				"proc/meminfo": "MemTotal: 10 kB\nMemFree: 4 kB\nInactive: 3 kB\nInactive(file): 2 kB\n",
			}
		})
		usage, err := m.Measure(t.Context(), &wherryv1.Measure{Host: true})
		if got := describe(usage.GetHost()); err != nil || got != "1250m 4096B over 1s" || len(usage.GetContainers()) > 0 {
			t.Errorf("got %s in %v, %v", got, usage, err)
		}
	})
}

func TestAnAgentThatCannotSeeTheCgroupsSaysWhatToDo(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"no mount":               {"proc/7/cgroup": "0::/docker/abc\n"},
		"a namespace of its own": {"proc/7/cgroup": "0::/../abc\n", "host/cgroup/cpu.stat": ""},
	} {
		m, _ := meterOf(func(time.Duration) map[string]string { return files })
		if _, err := m.Measure(t.Context(), &wherryv1.Measure{PodUids: []string{"web"}}); err == nil || !strings.Contains(err.Error(), "as compose.yaml does") {
			t.Errorf("with %s: %v", name, err)
		}
	}
}
