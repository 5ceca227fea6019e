package long

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/e2e/cluster"
)

func resize(u *cluster.User, pod, container, resources string) {
	u.Kubectl("patch", "pod", pod, "--subresource=resize", "-p", "spec: {containers: [{name: "+container+", resources: "+resources+"}]}")
}

// awaitResize waits until the pod's latest spec is pending for a reason, or with none is in force.
func awaitResize(u *cluster.User, name, reason string) *corev1.Pod {
	return u.AwaitPod(name, "has judged its resize", func(pod *corev1.Pod) bool {
		return pod.Status.ObservedGeneration == pod.Generation && cluster.IsReady(pod) &&
			cluster.ConditionOf(pod, corev1.PodResizePending).Reason == reason && cluster.ConditionOf(pod, corev1.PodResizeInProgress).Type == ""
	})
}

func TestAPodIsResizedInPlace(t *testing.T) {
	u := newShellUser(t)
	const small = "resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 200m, memory: 64Mi}}"
	runPod(u, "app", `volumes: [{name: work, emptyDir: {medium: Memory}}]
containers:
  - {name: app, $IDLE, `+small+`, `+atWork+`}
  - {name: fussy, $IDLE, `+small+`, resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]}`)
	for _, name := range []string{"app", "fussy"} {
		resize(u, "app", name, "{requests: {cpu: 200m}, limits: {cpu: 300m, memory: 128Mi}}")
	}
	pod := awaitResize(u, "app", "")
	for name, restarts := range map[string]int32{"app": 0, "fussy": 1} {
		status := cluster.StatusOf(pod, name)
		expectEqual(t, "the restarts of "+name, status.RestartCount, restarts)
		expectEqual(t, "the status of "+name, status.AllocatedResources.Cpu().String()+" "+status.Resources.Limits.Memory().String(), "200m 128Mi")
		u.Expect(u.Shell("app", name, memoryLimit+cpuLimit), "134217728 30000")
		// Engines convert shares to the weights of cgroup v2 in more than one way.
		expectEqual(t, "the shares of "+name, docker(t, "inspect", "--format", "{{.HostConfig.CPUShares}}", strings.TrimPrefix(status.ContainerID, "docker://")), "204")
	}
	u.AwaitEvents("ResizeStarted", "ResizeCompleted", "Container fussy resize requires restart")

	u.Shell("app", "app", "dd if=/dev/zero of=/work/ballast bs=1M count=48")
	resize(u, "app", "app", "{limits: {memory: 32Mi}}")
	pod = u.AwaitPod("app", "cannot shrink", func(pod *corev1.Pod) bool {
		return cluster.ConditionOf(pod, corev1.PodResizeInProgress).Reason == "Error"
	})
	expectEqual(t, "the limit in force", cluster.App(pod).Resources.Limits.Memory().String(), "128Mi")
	u.Shell("app", "app", "rm /work/ballast")
	expectEqual(t, "the restarts", cluster.App(awaitResize(u, "app", "")).RestartCount, 0)
	u.Expect(u.Shell("app", "app", memoryLimit), "33554432")
}

func TestAResizeWaitsForRoomOnItsNode(t *testing.T) {
	u := newShellUser(t)
	// Requests take no memory, so these only fill the node's books.
	most := resource.MustParse(u.Kubectl("get", "node", "node-2", "-o", "jsonpath={.status.allocatable.memory}"))
	most.Set(most.Value() / 5 * 3)
	large := "{requests: {memory: '" + most.String() + "'}}"
	runPod(u, "neighbour", "nodeName: node-2\ncontainers: [{name: app, $IDLE, resources: "+large+"}]")
	runPod(u, "app", "nodeName: node-2\ncontainers: [{name: app, $IDLE, resources: {requests: {memory: 16Mi}}}]")

	resize(u, "app", "app", "{requests: {memory: 1Pi}}")
	pod := awaitResize(u, "app", "Infeasible")
	u.Expect(cluster.ConditionOf(pod, corev1.PodResizePending).Message, "Node didn't have enough capacity: memory")
	runPod(u, "newcomer", cluster.On("node-2")+"\ncontainers: [{name: app, $IDLE, resources: {requests: {memory: 16Mi}}}]")
	allocated := func(pending string) *resource.Quantity {
		status := cluster.App(awaitResize(u, "app", pending))
		return status.AllocatedResources.Memory()
	}
	resize(u, "app", "app", large)
	expectEqual(t, "what is allocated", allocated("Deferred").String(), "16Mi")
	u.Kubectl("delete", "pod", "neighbour")
	expectEqual(t, "what is allocated", allocated("").Value(), most.Value())
}

func TestAPodsOwnLimitsHoldOrItDoesNotStart(t *testing.T) {
	u := newShellUser(t)
	const limits = "resources: {requests: {cpu: 10m}, limits: {cpu: 200m, memory: 64Mi}}\n"
	runPod(u, "one", limits+"containers: [{name: app, $IDLE}]")
	u.Expect(u.Shell("one", "app", memoryLimit+cpuLimit), "67108864 20000")
	u.Kubectl("patch", "pod", "one", "--subresource=resize", "-p", "spec: {resources: {limits: {memory: 128Mi}}}")
	expectEqual(t, "the pod's limit", awaitResize(u, "one", "").Status.Resources.Limits.Memory().String(), "128Mi")
	u.Expect(u.Shell("one", "app", memoryLimit), "134217728")

	runPod(u, "two", limits+"containers: [{name: app, $IDLE}, {name: other, $IDLE}]")
	for _, name := range []string{"app", "other"} {
		u.Expect(u.Shell("two", name, memoryLimit+cpuLimit), "33554432 10000")
	}

	u.Apply(podOf("spent", limits+"containers: [{name: app, $IDLE, resources: {requests: {memory: 64Mi}}}, {name: other, $IDLE}]"))
	awaitReason(u, "spent", "CreateContainerConfigError", "a limit on the pod's memory")
}
