package host

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestALoneContainerHasItsNetworkFromTheStartWithoutASandbox(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "server"})
	u.Apply(cluster.Pod{Name: "client", Command: "[specimen, connect, '" + u.Pod("server").Status.PodIP + ":8080']", Spec: "restartPolicy: Never"}.Manifest())
	if status := u.AwaitPod("client", "has ended", cluster.HasEnded).Status; status.Phase != corev1.PodSucceeded || status.PodIP == "" {
		t.Errorf("the client's one try has failed: %s", &status)
	}
	if made := containers(t, project, "pod-namespace="+u.Namespace); len(made) != 2 {
		t.Errorf("want a container for each pod, got %v", made)
	}
	if command := u.Exec("server", "cat", "/proc/1/cmdline"); command != "specimen\x00serve\x00" {
		t.Errorf("process 1 is %q", command)
	}
	u.Expect(u.Exec("server", "cat", "/proc/sys/kernel/hostname"), "server")
}

func TestALoneContainerWhoseCommandIsMissingFailsInTheEnginesWords(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Pod{Name: "app", Command: "[no-such-program]", Spec: "restartPolicy: Never"}.Manifest())
	status := cluster.App(u.AwaitPod("app", "has ended", cluster.HasEnded))
	if end := status.State.Terminated; end == nil || end.Reason != "StartError" || status.RestartCount != 0 {
		t.Fatalf("want one StartError, got %s", &status)
	}
	u.Expect(status.State.Terminated.Message, `"no-such-program": executable file not found`)
}

func TestALoneContainersFirstCrashLeavesItsAddressAndItsDebugger(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "app"})
	u.Kubectl("debug", "app", "--container=debugger", "--profile=baseline", "--image="+cluster.Image, "--image-pull-policy=IfNotPresent", "--", "specimen", "serve", "-warm-up=1h")
	debugging := func(pod *corev1.Pod) bool {
		return len(pod.Status.EphemeralContainerStatuses) == 1 && pod.Status.EphemeralContainerStatuses[0].State.Running != nil
	}
	before := u.AwaitPod("app", "has a debugger", debugging)

	docker(t, "kill", containerOf(u, "app"))
	after := u.AwaitPod("app", "has recovered", cluster.HasRecovered)
	if !debugging(after) || after.Status.PodIP != before.Status.PodIP {
		t.Errorf("the pod was at %s, and is now %s", before.Status.PodIP, &after.Status)
	}
	u.Until("the two share a network", func() error {
		reached := u.Try("exec", "app", "--container=debugger", "--", "specimen", "connect", "127.0.0.1:8080")
		return cluster.Unless(reached.Code == 0, "%s", reached.Output())
	})
}

func TestALoneContainersHostPortOnLoopbackOutlastsItsFirstCrash(t *testing.T) {
	u := newParallelUser(t)
	port := strconv.Itoa(u.FreePort())
	u.Run(cluster.Pod{Name: "app", Spec: cluster.On("node-1"), Container: "ports: [{containerPort: 8080, hostIP: 127.0.0.1, hostPort: " + port + "}]"},
		cluster.Pod{Name: "client", Spec: "hostNetwork: true\n" + cluster.On("node-1"), Command: "[specimen, serve, -warm-up=1h]"})
	visit := "exec client -- specimen get http://127.0.0.1:" + port + " 1"
	u.AwaitOutput(visit, "app")
	docker(t, "kill", containerOf(u, "app"))
	u.AwaitPod("app", "has recovered", cluster.HasRecovered)
	u.AwaitOutput(visit, "app")
}
