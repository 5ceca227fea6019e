package host

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAKilledContainerIsRestarted(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 1), cluster.LoadBalancer("web", port))
	pod := u.Pods("web")[0].Name

	docker(t, "kill", containerOf(u, pod))
	status := cluster.App(u.AwaitPod(pod, "has recovered", cluster.HasRecovered))
	if last := status.LastTerminationState.Terminated; status.RestartCount != 1 || last == nil || last.ExitCode != 137 {
		t.Errorf("want one restart after exit code 137, got %s", &status)
	}
	awaitPage(u, port)
}

func TestAPodWhoseSandboxIsKilledGetsANewOne(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 1), cluster.LoadBalancer("web", port))

	// The container is its own sandbox until it first ends.
	pod := u.Pods("web")[0].Name
	docker(t, "kill", containerOf(u, pod))
	u.AwaitPod(pod, "has recovered", cluster.HasRecovered)

	docker(t, "kill", containers(t, project, "role=sandbox", "pod-namespace="+u.Namespace)[0])
	u.AwaitPod(pod, "has recovered again", func(pod *corev1.Pod) bool { return cluster.HasRecovered(pod) && cluster.App(pod).RestartCount == 2 })
	awaitPage(u, port)
}

func TestDeletingADeploymentLeavesNoContainer(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 2))
	if running := containers(t, project, "role=container", "pod-namespace="+u.Namespace); len(running) != 2 {
		t.Fatalf("want two containers, got %v", running)
	}

	u.Kubectl("delete", "deployment", "web")
	u.AwaitReplicas("web", 0)
	u.Until("no container is left", func() error {
		left := containers(t, project, "pod-namespace="+u.Namespace)
		return cluster.Unless(len(left) == 0, "the engine has %v", left)
	})
	u.Expect(u.Try("get", "replicasets").Stderr, "No resources found")
}

func TestLimitsReachTheKernel(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "app", Container: "resources: {limits: {cpu: 250m, memory: 64Mi}}"})
	// A host has the files of either cgroup v1 or v2.
	read := func(v1, v2 string) string {
		return u.TryExec("app", "cat", "/sys/fs/cgroup/"+v1).Stdout + u.TryExec("app", "cat", "/sys/fs/cgroup/"+v2).Stdout
	}
	u.Expect(read("memory/memory.limit_in_bytes", "memory.max"), "67108864")
	u.Expect(read("cpu/cpu.cfs_quota_us", "cpu.max"), "25000")
	if class := u.Pod("app").Status.QOSClass; class != corev1.PodQOSGuaranteed {
		t.Errorf("the pod's class is %s", class)
	}
}
