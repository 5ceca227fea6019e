package host

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestANodeRejectsPodsThatWentRoundTheScheduler(t *testing.T) {
	u := newParallelUser(t)
	const here = "nodeName: node-2\n"
	port := fmt.Sprintf("ports: [{containerPort: 8080, hostPort: %d}]", u.FreePort())
	u.Run(cluster.Pod{Name: "resident", Container: port, Spec: here})

	for reason, pod := range map[string]cluster.Pod{
		"OutOfcpu":     {Name: "cpu", Container: "resources: {requests: {cpu: 9999}}", Spec: here},
		"OutOfmemory":  {Name: "memory", Container: "resources: {requests: {memory: 1Pi}}", Spec: here},
		"NodeAffinity": {Name: "affinity", Spec: here + cluster.On("node-1")},
		"NodePorts":    {Name: "port", Container: port, Spec: here},
	} {
		u.Apply(pod.Manifest())
		if status := u.AwaitPod(pod.Name, "has ended", cluster.HasEnded).Status; status.Phase != corev1.PodFailed || status.Reason != reason {
			t.Errorf("want it Failed with %s, got %s", reason, &status)
		}
		u.Expect(u.Kubectl("get", "pod", pod.Name), pod.Name+" 0/1 "+reason)
		u.AwaitEvents(reason + ": Pod was rejected: ")
	}
	if made := containers(t, project, "pod-namespace="+u.Namespace); len(made) != 1 {
		t.Errorf("want only the resident's container, got %v", made)
	}
}
