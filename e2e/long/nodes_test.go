package long

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

// runImpatient runs a pod on each node, named for it, that would be evicted the moment that its node is blamed.
func runImpatient(u *cluster.User) {
	for _, node := range cluster.Nodes {
		u.Run(cluster.Pod{Name: node, Spec: cluster.On(node) +
			"\ntolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}, {key: timer, operator: Exists}]"})
	}
}

func expectNoEviction(u *cluster.User) {
	for _, node := range cluster.Nodes {
		u.AwaitOutput("get node "+node, node+" Ready")
		awaitField(u, "node/"+node, "{.spec.taints}", "")
		u.AwaitPod(node, "is ready", cluster.IsReady)
	}
}

func TestNothingIsEvictedWhenAllNodesGoQuiet(t *testing.T) {
	u := newUser(t)
	runImpatient(u)
	u.Run(cluster.Pod{Name: "timer", Spec: cluster.On("node-1") + "\ntolerations: [{key: timer, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]"})
	docker(t, "compose", "stop", "node-1-agent", "node-2-agent")
	defer docker(t, "compose", "start", "node-1-agent", "node-2-agent")
	awaitField(u, "nodes", `{.items[*].spec.taints[?(@.effect=="NoExecute")].key}`, corev1.TaintNodeUnreachable+" "+corev1.TaintNodeUnreachable)

	// An eviction that comes due later shows that the controller has had its chance.
	u.Kubectl("taint", "node", "node-1", "timer:NoExecute")
	defer u.Try("taint", "node", "node-1", "timer-")
	u.AwaitPod("timer", "is evicted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	u.Kubectl("taint", "node", "node-1", "timer-")
	docker(t, "compose", "start", "node-1-agent", "node-2-agent")
	expectNoEviction(u)
}

func TestASleepOfTheMachineIsNotHeldAgainstANode(t *testing.T) {
	u := newUser(t)
	runImpatient(u)
	controlPlane, agents := []string{"gateway", "controller", "scheduler"}, []string{"node-1-agent", "node-2-agent"}
	docker(t, slices.Concat([]string{"compose", "pause"}, controlPlane, agents)...)
	func() {
		defer docker(t, slices.Concat([]string{"compose", "unpause"}, agents)...)
		// The sleep is the fault: it is longer than a node may be silent.
		time.Sleep(55 * time.Second)
		docker(t, slices.Concat([]string{"compose", "unpause"}, controlPlane)...)
		u.AwaitOutput("get --raw /readyz", "ok")
		// The controller is back at work before any node has been heard.
		u.Apply(cluster.Deployment("web", 0))
		awaitField(u, "deployment/web", "{.status.observedGeneration}", "1")
	}()
	u.Run(cluster.Pod{Name: "later"})
	expectNoEviction(u)
	if events := u.Kubectl("get", "events"); strings.Contains(events, "NodeNotReady") {
		t.Errorf("a node was taken for silent:\n%s", events)
	}
}

func TestANodeIsTaintedByItsConditionsAndTakesItsPodsAlong(t *testing.T) {
	u := newUser(t)
	u.Apply("{apiVersion: v1, kind: Node, metadata: {name: ghost, labels: {kubernetes.io/hostname: ghost}}}")
	defer u.Try("delete", "node", "ghost")
	u.Apply(cluster.Pod{Name: "stranded", Spec: cluster.On("ghost") + "\ntolerations: [{operator: Exists}]"}.Manifest())
	u.AwaitEvents("FailedScheduling: 0/3 nodes are available: 1 Too many pods")

	mergePatch(u, "node/ghost --subresource=status",
		`{"status": {"capacity": {"pods": "1"}, "allocatable": {"pods": "1"}, "conditions": [{"type": "MemoryPressure", "status": "True"}]}}`)
	u.AwaitOutput("get node ghost -o jsonpath={.spec.taints[*].key}", corev1.TaintNodeMemoryPressure)
	awaitField(u, "pod/stranded", "{.spec.nodeName}", "ghost")
	u.Kubectl("delete", "node", "ghost")
	u.AwaitOutput("get pods", "No resources found")
}
