package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
)

// largeCluster has five shortlists of ready nodes. One text is laid over the node odd, and another over the rest.
func largeCluster(t *testing.T, odd, rest string) *Cluster {
	var usual, special corev1.Node
	const ready = `status: {allocatable: {cpu: 2, pods: 110}, conditions: [{type: Ready, status: "True"}]}`
	parse(t, ready+", metadata: {labels: {zone: usual}}", &usual)
	parse(t, rest, &usual)
	parse(t, ready+", metadata: {name: odd, labels: {zone: odd}}", &special)
	parse(t, odd, &special)
	c := NewCluster().Fork(&cache.State{})
	c.SetNode(special.Name, &special)
	for i := range 5*shortlist - 1 {
		n := usual.DeepCopy()
		n.Name = fmt.Sprint("usual-", i)
		c.SetNode(n.Name, n)
	}
	return c
}

func TestAShortlistMissesNoNodeThatIsAskedFor(t *testing.T) {
	for name, c := range map[string]struct{ rest, neighbour, nominated, pod string }{
		"the only one that fits": {pod: "nodeSelector: {zone: odd}"},
		"a nominated node":       {nominated: "odd"},
		"the only one untainted": {rest: "spec: {taints: [{key: spare, effect: PreferNoSchedule}]}"},
		"a preferred node": {pod: `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
			[{weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: [odd]}]}}]}}`},
		"a preferred neighbour": {neighbour: "odd", pod: `affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
			[{weight: 1, podAffinityTerm: ` + nearWeb + `}]}}`},
		"the emptier zone": {neighbour: "usual-0", pod: `topologySpreadConstraints:
			[{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}, topologyKey: zone}]`},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := largeCluster(t, "", c.rest)
			if c.neighbour != "" {
				cluster.Add(newPod(t, "neighbour", ""), c.neighbour)
			}
			for i := range 20 {
				pod := newPod(t, fmt.Sprint("pod-", i), c.pod)
				pod.Status.NominatedNodeName = c.nominated
				if node, err := cluster.Choose(pod); node != "odd" {
					t.Fatalf("%s went to %q (%v)", pod.Name, node, err)
				}
			}
		})
	}
}

func TestARefusalCountsEveryNodeOfALargeCluster(t *testing.T) {
	_, err := largeCluster(t, tainted, "").Choose(newPod(t, "large", requests("cpu: 3")))
	if want := "0/500 nodes are available: 1 node(s) had untolerated taint(s), 499 Insufficient cpu."; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestShortlistsFillALargeClusterEvenly(t *testing.T) {
	c := largeCluster(t, "", "")
	if found := c.candidates(newPod(t, "plain", ""), reasons{}); len(found) != shortlist {
		t.Errorf("%d nodes were compared", len(found))
	}
	for i := range 10 * len(c.nodes) {
		pod := newPod(t, fmt.Sprint("pod-", i), "")
		node, err := c.Choose(pod)
		if err != nil {
			t.Fatal(err)
		}
		c.Add(pod, node)
	}
	var loads []int
	for _, n := range c.nodes {
		loads = append(loads, len(n.pods))
	}
	if least, most := slices.Min(loads), slices.Max(loads); least < 9 || most > 11 {
		t.Errorf("nodes have from %d to %d pods, and should have about 10", least, most)
	}
}
