package long

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestMountsPropagateOrTheEngineSaysWhyNot(t *testing.T) {
	u := newShellUser(t)
	pod := finishPod(u, "app", "volumes: [{name: work, hostPath: {path: "+t.TempDir()+`}}]
containers: [{name: app, $BUSYBOX, command: [grep, ' /work ', /proc/self/mountinfo], volumeMounts: [{name: work, mountPath: /work, mountPropagation: HostToContainer}]}]`)
	if pod.Status.Phase == corev1.PodSucceeded {
		u.Expect(u.Kubectl("logs", "app"), "master:")
	} else {
		u.Expect(cluster.App(pod).State.Terminated.Message, "is not a shared or slave mount")
	}
}

func TestASubPathThatALabelMendsIsTriedAgain(t *testing.T) {
	u := newShellUser(t)
	u.Apply(podOf("app", scratch+`containers: [{name: app, $IDLE, env: [{name: PART, valueFrom: {fieldRef: {fieldPath: "metadata.labels['part']"}}}],
  volumeMounts: [{name: work, mountPath: /work, subPathExpr: $(PART)}]}]`))
	awaitReason(u, "app", "CreateContainerConfigError", "names a variable that has no value")
	u.Kubectl("label", "pod", "app", "part=one")
	u.AwaitPod("app", "is ready", cluster.IsReady)
}

func TestTheAgentsMountsAndHostNetworkOutlastRestartsAndLeaveNothing(t *testing.T) {
	u := newUser(t)
	cluster.Run(t, command(t, "make", "offline-images"))
	before := runPod(u, "app", `nodeName: node-2
hostNetwork: true
volumes: [{name: work, emptyDir: {medium: Memory, sizeLimit: 1Mi}}, {name: disk, emptyDir: {}}]
containers: [{name: app, $IDLE, resources: {requests: {cpu: 10m}}, volumeMounts: [{name: work, mountPath: /work, subPath: part}, {name: disk, mountPath: /disk}]}]`)
	u.Shell("app", "app", "echo kept >/work/note; echo kept >/disk/note")
	network := u.Shell("app", "app", "readlink /proc/self/ns/net")
	mounted := func() int {
		table, err := os.ReadFile("/proc/self/mountinfo")
		u.Check(err)
		return strings.Count(string(table), string(before.UID)+"/mounts/")
	}
	if mounted() == 0 {
		t.Skip("the engine's mounts are not on this host")
	}

	docker(t, "compose", "restart", "node-2-agent")
	resize(u, "app", "app", "{requests: {cpu: 20m}}")
	expectEqual(t, "the container", cluster.App(awaitResize(u, "app", "")).ContainerID, cluster.App(before).ContainerID)
	expectEqual(t, "the pod's mounts on the host", mounted(), 1)
	expectEqual(t, "the file in memory", u.Shell("app", "app", "cat /work/note"), "kept")

	// A holder that is killed leaves its pods running, and this one in a namespace that is no longer the node's.
	docker(t, "compose", "kill", "node-2")
	docker(t, "compose", "start", "node-2")
	u.AwaitPod("app", "has recovered", cluster.HasRecovered)
	if u.Shell("app", "app", "readlink /proc/self/ns/net") == network {
		t.Error("the pod is still in the old namespace")
	}
	// The node's memory goes once neither its holder nor its agent runs, as a machine's does.
	expectEqual(t, "the file on disk", u.Shell("app", "app", "cp /disk/note /work/copy; cat /work/copy"), "kept")
	u.Kubectl("delete", "pod", "app")
	expectEqual(t, "the pod's mounts on the host", mounted(), 0)
}
