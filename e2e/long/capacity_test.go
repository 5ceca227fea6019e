package long

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

// hoarder is a pod on node-2 with an emptyDir at /scratch.
func hoarder(name, emptyDir, resources string) cluster.Pod {
	return cluster.Pod{
		Name: name, Container: "volumeMounts: [{name: scratch, mountPath: /scratch}]\nresources: {" + resources + "}",
		Spec: onNode2 + "volumes: [{name: scratch, emptyDir: {" + emptyDir + "}}]",
	}
}

// hoard writes in small pieces, because the writer holds each in its own memory too.
func hoard(u *cluster.User, pod string, mebibytes int) {
	const piece = 8
	for ; mebibytes > 0; mebibytes -= piece {
		u.Exec(pod, "fill", "/scratch/"+rand.Text(), fmt.Sprint(min(mebibytes, piece)))
	}
}

func awaitEviction(t *testing.T, u *cluster.User, name, disruption, message string) {
	t.Helper()
	status := u.AwaitPod(name, "has ended", cluster.HasEnded).Status
	if status.Phase != corev1.PodFailed || status.Reason != "Evicted" {
		t.Errorf("want %s Failed and Evicted, got %s", name, &status)
	}
	u.Expect(status.Message, message)
	u.AwaitEvents("Evicted: " + message)
	awaitField(u, "pod/"+name, reasonOf("DisruptionTarget"), disruption)
	u.Until("its containers are gone", func() error {
		left := docker(t, "ps", "--all", "--quiet", "--filter", "label=wherry.dev/pod-uid="+string(u.Pod(name).UID))
		return cluster.Unless(left == "", "the engine has %s", left)
	})
}

func expectUntouched(t *testing.T, u *cluster.User, names ...string) {
	t.Helper()
	for _, name := range names {
		if pod := u.Pod(name); !cluster.IsReady(pod) || cluster.App(pod).RestartCount > 0 {
			t.Errorf("%s was disturbed: %s", name, &pod.Status)
		}
	}
}

func TestANodeWithASizeEvictsInTheOrderOfQoS(t *testing.T) {
	u := newUser(t)
	resettle(t, u, "WHERRY_NODE_SIZE=cpu=1500m,memory=130Mi", "WHERRY_EVICTION=memory.available<20Mi")
	awaitField(u, "node/node-2", "{.status.capacity.cpu} {.status.capacity.memory} {.status.allocatable.memory}", "1500m 130Mi 110Mi")
	u.Run(
		hoarder("best-effort", "medium: Memory", ""), hoarder("burstable", "medium: Memory", "requests: {memory: 1Mi}"),
		hoarder("guaranteed", "medium: Memory", "limits: {cpu: 1, memory: 109Mi}"),
	)
	hoard(u, "best-effort", 20)
	hoard(u, "burstable", 40)
	var memory int
	u.Until("top shows the node's own pods", func() error {
		var cpu, share int
		row := strings.Join(strings.Fields(u.Try("top", "node", "node-2", "--no-headers").Output()), " ")
		_, err := fmt.Sscanf(row, "node-2 %dm %d%% %dMi", &cpu, &share, &memory)
		return cluster.Unless(err == nil && memory >= 60 && memory < 110, "it shows %s", row)
	})

	// This takes the node past its threshold by less than what one eviction frees.
	hoard(u, "guaranteed", 110-memory+8)
	awaitEviction(t, u, "best-effort", "TerminationByKubelet", "The node was low on resource: memory. Threshold quantity: 20Mi")
	awaitField(u, "node/node-2", "{.spec.taints[*].key}", corev1.TaintNodeMemoryPressure)
	u.Apply(cluster.Pod{Name: "latecomer", Spec: "nodeName: node-2"}.Manifest())
	u.AwaitEvents("Evicted: Pod was rejected: The node had condition: [MemoryPressure]")
	awaitField(u, "node/node-2", reasonOf("MemoryPressure"), "KubeletHasSufficientMemory")
	expectUntouched(t, u, "burstable", "guaranteed")

	hoard(u, "guaranteed", 24)
	awaitEviction(t, u, "burstable", "TerminationByKubelet", "The node was low on resource: memory.")
	expectUntouched(t, u, "guaranteed")
	u.AwaitOutput("describe node node-2", "EvictionThresholdMet", "Attempting to reclaim memory", "NodeHasInsufficientMemory")

	docker(t, "compose", "restart", "node-2-agent")
	u.Run(cluster.Pod{Name: "after", Container: "resources: {requests: {cpu: 10m}}", Spec: onNode2})
	awaitEviction(t, u, "burstable", "TerminationByKubelet", "The node was low on resource: memory.")
}

func TestDiskAndPIDPressure(t *testing.T) {
	u := newUser(t)
	u.Run(hoarder("frugal", "", ""), hoarder("wasteful", "", ""))
	u.Exec("frugal", "fill", "/scratch/a", "1")
	u.Exec("wasteful", "fill", "/scratch/a", "12")
	u.Exec("wasteful", "fill", "/a", "12")

	// This is how a disk looks that other programs have filled.
	resettle(t, u, "WHERRY_EVICTION=nodefs.available<100%")
	awaitField(u, "node/node-2", "{.spec.taints[*].key}", corev1.TaintNodeDiskPressure)
	expectUntouched(t, u, "frugal", "wasteful")

	replaceAgent(t, "WHERRY_NODE_SIZE=ephemeral-storage=30Mi", "WHERRY_EVICTION=nodefs.available<10Mi")
	awaitEviction(t, u, "wasteful", "TerminationByKubelet", "The node was low on resource: ephemeral-storage. Threshold quantity: 10Mi")
	awaitField(u, "node/node-2", reasonOf("DiskPressure"), "KubeletHasNoDiskPressure")
	expectUntouched(t, u, "frugal")

	replaceAgent(t, "WHERRY_NODE_SIZE=pid=501")
	awaitEviction(t, u, "frugal", "TerminationByKubelet", "The node was low on resource: pids.")
	awaitField(u, "node/node-2", "{.spec.taints[*].key}", corev1.TaintNodePIDPressure)
}

func TestAFullNodeRejectsAPodAndKeepsTheOthers(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "first", Spec: onNode2}, cluster.Pod{Name: "second", Spec: onNode2})
	resettle(t, u, "WHERRY_NODE_SIZE=pods=1")
	u.Apply(cluster.Pod{Name: "third", Spec: "nodeName: node-2"}.Manifest())
	awaitField(u, "pod/third", "{.status.phase} {.status.reason}", "Failed OutOfpods")
	expectUntouched(t, u, "first", "second")
}

func TestAPodThatPassesItsLimitOnDiskSpaceIsEvicted(t *testing.T) {
	u := newParallelUser(t)
	const limit = "limits: {ephemeral-storage: 4Mi}"
	shared := hoarder("container", "", limit)
	shared.Spec += "\ninitContainers: [{name: roomy, image: $IMAGE, command: [specimen, echo], resources: {limits: {ephemeral-storage: 1Gi}}}]"
	u.Run(hoarder("within", "sizeLimit: 4Mi", limit), hoarder("volume", "sizeLimit: 4Mi", ""), hoarder("pod", "", limit), shared)
	u.Exec("within", "fill", "/scratch/a", "3")
	// An eviction may cut the last write short.
	u.TryExec("volume", "fill", "/scratch/a", "5")
	u.Exec("pod", "fill", "/scratch/a", "3")
	u.TryExec("pod", "fill", "/a", "3")
	u.TryExec("container", "fill", "/a", "5")

	awaitEviction(t, u, "volume", "", `Usage of EmptyDir volume "scratch" exceeds the limit "4Mi".`)
	awaitEviction(t, u, "pod", "", "Pod ephemeral local storage usage exceeds the total limit of containers 4Mi.")
	awaitEviction(t, u, "container", "", `Container app exceeded its local ephemeral storage limit "4Mi".`)
	expectUntouched(t, u, "within")
}
