package host

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/e2e/cluster"
)

func TestATaintKeepsOffThePodsThatDoNotTolerateIt(t *testing.T) {
	u := newUser(t)
	u.Kubectl("taint", "node", "node-1", "reserved=yes:NoSchedule")
	defer u.Try("taint", "node", "node-1", "reserved-")

	u.Apply(cluster.Pod{Name: "plain", Spec: cluster.On("node-1")}.Manifest())
	u.AwaitEvents("FailedScheduling: 0/2 nodes are available", "1 node(s) had untolerated taint")
	u.Run(cluster.Pod{Name: "tolerant", Spec: cluster.On("node-1") + "\ntolerations: [{key: reserved, operator: Exists}]"})
	u.Expect(u.Kubectl("get", "pod", "plain"), "Pending")

	u.Kubectl("taint", "node", "node-1", "reserved-")
	u.AwaitPod("plain", "is ready", cluster.IsReady)
}

func TestAPodWaitsUntilANodeHasRoomForIt(t *testing.T) {
	u := newUser(t)
	memory := resource.MustParse(u.Kubectl("get", "node", "node-1", "-o", "jsonpath={.status.allocatable.memory}"))
	large := func(name string) cluster.Pod {
		return cluster.Pod{Name: name, Container: fmt.Sprintf(`resources: {requests: {memory: "%d"}}`, memory.Value()/3*2)}
	}
	u.Run(large("first"), large("second"))
	u.Apply(large("third").Manifest())
	u.AwaitEvents("FailedScheduling: 0/2 nodes are available: 2 Insufficient memory.")

	freed := u.Pod("first").Spec.NodeName
	u.Kubectl("delete", "pod", "first")
	if node := u.AwaitPod("third", "is ready", cluster.IsReady).Spec.NodeName; node != freed {
		t.Errorf("the pod is on %s, but the room is on %s", node, freed)
	}
}

func TestAnUrgentPodPreemptsThePodThatNoBudgetProtects(t *testing.T) {
	u := newUser(t)
	memory := resource.MustParse(u.Kubectl("get", "node", "node-1", "-o", "jsonpath={.status.allocatable.memory}"))
	large := func(name, spec string) cluster.Pod {
		return cluster.Pod{Name: name, Spec: spec, Container: fmt.Sprintf(`resources: {requests: {memory: "%d"}}`, memory.Value()/3*2)}
	}
	u.Kubectl("create", "priorityclass", u.Namespace, "--value", "100")
	defer u.Try("delete", "priorityclass", u.Namespace)
	u.Kubectl("create", "pdb", "protected", "--selector", "app=protected", "--min-available", "1")
	u.Run(large("protected", cluster.On("node-1")), large("plain", cluster.On("node-2")))

	u.Run(large("urgent", "priorityClassName: "+u.Namespace))
	u.AwaitEvents("Preempted: Preempted by pod", "on node node-2")
	u.Expect(u.Try("get", "pod", "plain").Stderr, "NotFound")
	u.Expect(u.Kubectl("get", "pod", "protected"), "Running")
}
