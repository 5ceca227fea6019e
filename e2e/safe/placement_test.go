package safe

import (
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestPodsArePlacedByTheirNeighbours(t *testing.T) {
	t.Parallel()
	u := cluster.NewUser(t)
	const term = ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: anchor}}}]}}"
	u.Apply(cluster.Pod{Name: "near", Spec: "affinity: {podAffinity" + term}.Manifest())
	u.AwaitEvents("FailedScheduling: 0/2 nodes are available: 2 node(s) didn't match pod affinity rules.")
	u.Run(cluster.Pod{Name: "anchor", Spec: cluster.On("node-1")})
	u.Run(cluster.Pod{Name: "far", Spec: "affinity: {podAntiAffinity" + term},
		cluster.Pod{Name: "spread", Spec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, " +
			"labelSelector: {matchExpressions: [{key: app, operator: In, values: [anchor, spread]}]}}]"})
	for pod, want := range map[string]string{"near": "node-1", "far": "node-2", "spread": "node-2"} {
		if node := u.AwaitPod(pod, "is ready", cluster.IsReady).Spec.NodeName; node != want {
			t.Errorf("%s is on %s, want %s", pod, node, want)
		}
	}
}

func TestAGatedPodAndAnotherSchedulersPodWait(t *testing.T) {
	t.Parallel()
	u := cluster.NewUser(t)
	u.Apply(cluster.Pod{Name: "gated", Spec: "schedulingGates: [{name: example.com/wait}]"}.Manifest(), cluster.Pod{Name: "foreign", Spec: "schedulerName: mine"}.Manifest())
	u.Run(cluster.Pod{Name: "later"})
	u.Expect(u.Kubectl("get", "pods"), "gated 0/1 SchedulingGated", "foreign 0/1 Pending")

	u.Kubectl("patch", "pod", "gated", "--type", "json", "--patch", `[{"op": "remove", "path": "/spec/schedulingGates"}]`)
	var bound struct{}
	u.Decode(u.Request("POST", "/api/v1/namespaces/"+u.Namespace+"/pods/foreign/binding", "{metadata: {name: foreign}, target: {name: node-2}}", "Content-Type: application/yaml"), 201, &bound)
	u.AwaitPod("gated", "is ready", cluster.IsReady)
	u.AwaitPod("foreign", "is ready", cluster.IsReady)
}
