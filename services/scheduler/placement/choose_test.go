package placement

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func parse[T any](t *testing.T, text string, into *T) {
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), into); err != nil {
		t.Fatal(err)
	}
}

// newCluster has the ready nodes a and b, in zones of those names. Each text is laid over one.
func newCluster(t *testing.T, a, b string) *Cluster {
	c := NewCluster().Fork(&cache.State{})
	for name, text := range map[string]string{"a": a, "b": b} {
		var n corev1.Node
		parse(t, fmt.Sprintf(`metadata: {name: %s, labels: {zone: %[1]s}},
			status: {allocatable: {cpu: 2, memory: 1Gi, pods: 110}, conditions: [{type: Ready, status: "True"}]}`, name), &n)
		parse(t, text, &n)
		c.SetNode(name, &n)
	}
	return c
}

func newPod(t *testing.T, name, spec string) *Pod {
	pod := &corev1.Pod{ObjectMeta: plantest.Meta(name, "app=web")}
	pod.UID = types.UID(name)
	parse(t, spec, &pod.Spec)
	return NewPod(pod)
}

func requests(amounts string) string {
	return "containers: [{resources: {requests: {" + amounts + "}}}]"
}

const (
	tainted  = "spec: {taints: [{key: gpu, effect: NoSchedule}]}"
	port80   = "containers: [{ports: [{hostPort: 80, protocol: TCP}]}]"
	nearWeb  = "{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}"
	together = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + nearWeb + "]}}"
	apart    = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + nearWeb + "]}}"
	spreadBy = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, topologyKey: "
)

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		a, b     string
		onA, onB []string
		pod      string
		// want is a node, or the reasons why there is none.
		want string
	}{
		"an exact fit":                          {onA: []string{requests("cpu: 1001m")}, onB: []string{requests("cpu: 1")}, pod: requests("cpu: 1"), want: "b"},
		"too much of two":                       {pod: requests("cpu: 3, memory: 2Gi"), want: "2 Insufficient cpu, 2 Insufficient memory"},
		"more than 64 bits":                     {pod: requests(`cpu: "1e30"`), want: "2 Insufficient cpu"},
		"an init container":                     {pod: "initContainers: [{resources: {requests: {cpu: 3}}}]", want: "2 Insufficient cpu"},
		"an extended resource":                  {b: "status: {allocatable: {example.com/gpu: 1}}", pod: requests("example.com/gpu: 1"), want: "b"},
		"no slot":                               {a: "status: {allocatable: {pods: 1}}", onA: []string{""}, b: tainted, want: "1 Too many pods, 1 node(s) had untolerated taint(s)"},
		"nothing from a node that is overdrawn": {onA: []string{requests("cpu: 3")}, b: tainted, pod: requests("cpu: 0"), want: "a"},
		"the emptier node":                      {onA: []string{requests("memory: 512Mi")}, onB: []string{"", ""}, want: "b"},

		"a selector":             {pod: "nodeSelector: {zone: b}", want: "b"},
		"a selector for no node": {pod: "nodeSelector: {zone: c}", want: "2 node(s) didn't match Pod's node affinity/selector"},
		"a preferred node": {
			onB: []string{requests("cpu: 2")}, want: "b",
			pod: "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]}}",
		},

		"a taint":                  {a: tainted, want: "b"},
		"a toleration":             {a: tainted, b: tainted, pod: "tolerations: [{key: gpu, operator: Exists}]", want: "a"},
		"another effect":           {a: tainted, b: tainted, pod: "tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]", want: "2 node(s) had untolerated taint(s)"},
		"a taint that prefers":     {a: "spec: {taints: [{key: gpu, effect: PreferNoSchedule}]}", onB: []string{""}, want: "b"},
		"cordoned and not ready":   {a: "spec: {unschedulable: true}", b: "status: {conditions: []}", want: "1 node(s) were not ready, 1 node(s) were unschedulable"},
		"a pod that accepts both":  {a: "spec: {unschedulable: true}, status: {conditions: []}", pod: "tolerations: [{operator: Exists}]", want: "a"},
		"each node's first reason": {a: tainted, pod: requests("cpu: 3"), want: "1 Insufficient cpu, 1 node(s) had untolerated taint(s)"},

		"a taken host port":       {onA: []string{port80}, onB: []string{port80}, pod: port80, want: "2 node(s) didn't have free ports for the requested pod ports"},
		"its number under UDP":    {onA: []string{port80}, onB: []string{port80}, pod: strings.Replace(port80, "TCP", "UDP", 1), want: "a"},
		"affinity":                {onB: []string{""}, pod: together, want: "b"},
		"the first of its kind":   {pod: together, want: "a"},
		"affinity to nobody":      {pod: strings.Replace(together, "web", "db", 1), want: "2 node(s) didn't match pod affinity rules"},
		"anti-affinity":           {onA: []string{""}, onB: []string{""}, pod: apart, want: "2 node(s) didn't match pod anti-affinity rules"},
		"another's anti-affinity": {onA: []string{apart}, b: "metadata: {labels: {zone: a}}", want: "2 node(s) didn't satisfy existing pods anti-affinity rules"},
		"a spread":                {onA: []string{""}, b: tainted, pod: spreadBy + "zone}]", want: "1 node(s) didn't match pod topology spread constraints, 1 node(s) had untolerated taint(s)"},
		"a spread over nothing":   {pod: spreadBy + "rack}]", want: "2 node(s) didn't match pod topology spread constraints (missing required label)"},
		"a missing claim":         {pod: usesData, want: `persistentvolumeclaim "data" not found`},
		"a node that has the image": {
			b: "status: {images: [{names: [docker.io/library/app:latest], sizeBytes: 500000000}]}", pod: "containers: [{image: app}]", want: "b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, c.a, c.b)
			for node, specs := range map[string][]string{"a": c.onA, "b": c.onB} {
				for i, spec := range specs {
					cluster.Add(newPod(t, fmt.Sprint(node, i), spec), node)
				}
			}
			got, err := cluster.Choose(newPod(t, "new", c.pod))
			if err != nil {
				got = err.Error()
			}
			if len(c.want) > 1 {
				c.want = "0/2 nodes are available: " + c.want + "."
			}
			if got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAForkLeavesItsOriginalAlone(t *testing.T) {
	cluster := newCluster(t, "", tainted)
	cluster.Add(newPod(t, "first", requests("cpu: 1")), "a")
	fork := cluster.Fork(cluster.state)
	fork.Add(newPod(t, "second", requests("cpu: 1")), "a")
	_, inFork := fork.Choose(newPod(t, "third", requests("cpu: 1")))
	_, inOriginal := cluster.Choose(newPod(t, "third", requests("cpu: 1")))
	if inFork == nil || inOriginal != nil {
		t.Errorf("the fork says %v, and the original %v", inFork, inOriginal)
	}
}
