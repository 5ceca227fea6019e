package faults

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

const (
	// cycleEvery is how often an application comes and goes.
	cycleEvery = 10 * time.Second
	// shortestSoak leaves the first third enough time to fill a minute's retention.
	shortestSoak = 6 * time.Minute
)

func TestSoak(t *testing.T) {
	s := newStack(t)
	length := s.duration("1h")
	if length < shortestSoak {
		t.Fatalf("DURATION must be at least %s, or retention is not reached in time", shortestSoak)
	}
	services := s.containers(gateway, postgres, nats, controller, scheduler, agent, "*-proxy")
	starts := s.starts(services)
	run := s.startClients(1)
	samples, cycles, sampled := map[series][]float64{}, 0, 0
	for pace := time.Tick(cycleEvery); run.Elapsed() < length; <-pace {
		s.cycle(fmt.Sprint(s.Namespace, "-", cycles))
		if cycles++; run.Elapsed() > length/3 {
			s.sample(samples)
			sampled++
		}
	}
	requests := len(run.finish(t.Context()).Operations)
	s.expectNoRestart(services, starts)
	s.expectCovered(samples, sampled)

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\t\tmiddle third\tlast third\t")
	for _, name := range slices.SortedFunc(maps.Keys(samples), func(a, b series) int { return strings.Compare(a.of+a.name, b.of+b.name) }) {
		verdict := "flat"
		earlier, later, flat := trend(samples[name], name.slack)
		if !flat {
			verdict = "GROWS"
			t.Fail()
		}
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%s\n", name.of, name.name, earlier, later, verdict)
	}
	s.Check(table.Flush())
	t.Logf("%d applications came and went and %d other requests were made in %s. The medians:\n%s", cycles, requests, length, &text)
}

// cycle takes an application through its life. All its names are new, so whatever remembers them grows.
func (s stack) cycle(namespace string) {
	u := *s.User
	u.Namespace = namespace
	u.Deploy("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}", cluster.Deployment("web", 1), cluster.Service("web"),
		cluster.Job("once", "echo"), "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: value}}")
	pod := u.Pods("web")[0].Name
	u.Expect(u.Kubectl("logs", pod), "serving")
	u.Exec(pod, "resolve", "web")
	u.Deploy(cluster.Deployment("web", 1, "-greeting=again"))
	u.Kubectl("delete", "namespace", namespace)
	// The clients move on to new objects, and would leave the old ones to pile up.
	s.Check(s.CoreV1().ConfigMaps(s.Namespace).DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "group"}))
}

// gauge is a thing that must stay flat.
type gauge struct {
	name string
	// unit divides the raw value, and slack is growth that is too small to tell from noise.
	unit, slack float64
}

type series struct {
	of string
	gauge
}

var (
	gauges = map[string]gauge{
		"process_resident_memory_bytes": {"resident MiB", 1 << 20, 4},
		"go_memstats_heap_inuse_bytes":  {"heap MiB", 1 << 20, 2},
		"go_goroutines":                 {"goroutines", 1, 5},
		"process_open_fds":              {"descriptors", 1, 3},
	}
	metricLine = regexp.MustCompile(`(?m)^(\w+)\{component="([^"]+)",replica="([^"]+)"\} (\S+)$`)
)

func (s stack) sample(samples map[series][]float64) {
	note := func(of string, g gauge, value float64) {
		samples[series{of, g}] = append(samples[series{of, g}], value/g.unit)
	}
	var stats struct{ DatabaseBytes float64 }
	s.Decode(s.Request(http.MethodGet, "/store/stats", ""), http.StatusOK, &stats)
	note("postgres", gauge{"database MiB", 1 << 20, 2}, stats.DatabaseBytes)

	for _, match := range metricLine.FindAllStringSubmatch(s.Request(http.MethodGet, "/metrics", "").Body, -1) {
		if g, wanted := gauges[match[1]]; wanted {
			value, err := strconv.ParseFloat(match[4], 64)
			s.Check(err)
			note(match[2]+" "+match[3], g, value)
		}
	}
}

// expectCovered makes sure that every service was measured. /metrics leaves out one that is slow to
// answer, so on a busy machine a few samples lack it.
func (s stack) expectCovered(samples map[series][]float64, sampled int) {
	for _, component := range []string{"gateway", "controller", "scheduler", "node-agent", "proxy"} {
		for _, g := range gauges {
			most := 0
			for name, values := range samples {
				if name.gauge == g && strings.HasPrefix(name.of, component+" ") {
					most = max(most, len(values))
				}
			}
			if most < sampled*3/4 {
				s.t.Errorf("only %d of %d samples have the %s of the %s", most, sampled, g.name, component)
			}
		}
	}
}

// trend compares the medians of the two halves of some samples. Flat allows a tenth more, or slack.
func trend(samples []float64, slack float64) (earlier, later float64, flat bool) {
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	earlier, later = median(samples[:(len(samples)+1)/2]), median(samples[len(samples)/2:])
	return earlier, later, later-earlier <= max(earlier/10, slack)
}

func TestATrendTellsALeakFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		samples []float64
		flat    bool
	}{
		"a sawtooth":          {[]float64{40, 60, 80, 41, 61, 81}, true},
		"one spike":           {[]float64{40, 40, 40, 40, 400, 40}, true},
		"growth within slack": {[]float64{8, 8, 8, 10, 10, 10}, true},
		"a leak":              {[]float64{40, 42, 44, 46, 48, 50}, false},
		"a leak in a saw":     {[]float64{40, 60, 80, 50, 70, 90}, false},
	} {
		if _, _, flat := trend(c.samples, 2); flat != c.flat {
			t.Errorf("%s: flat is %t", name, flat)
		}
	}
}
