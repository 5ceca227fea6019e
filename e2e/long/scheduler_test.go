package long

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestTheSchedulerAddsUpSidecarsAndOverheadButNotInitContainers(t *testing.T) {
	u := newUser(t)
	giveDongles := func(amount string) {
		mergePatch(u, "node/node-2 --subresource=status", fmt.Sprintf(`{"status": {"capacity": {"example.com/dongle": %s}, "allocatable": {"example.com/dongle": %[1]s}}}`, amount))
	}
	const dongle = "resources: {limits: {example.com/dongle: 1}}"
	pair := func(name, first string) cluster.Pod {
		return cluster.Pod{Name: name, Container: dongle, Spec: `initContainers: [{name: first, image: "$IMAGE", imagePullPolicy: IfNotPresent, ` + dongle + ", " + first + "}]"}
	}
	awaitRefusal := func(pod, why string) {
		u.AwaitOutput("get pod "+pod+" -o jsonpath={.status.conditions[*].message}", "0/2 nodes are available: 2 "+why+".")
	}
	defer giveDongles("null")
	giveDongles("1")
	u.Apply(pair("sidecar", "restartPolicy: Always, command: [specimen, serve, -warm-up=1h]").Manifest())
	awaitRefusal("sidecar", "Insufficient example.com/dongle")
	u.Run(pair("init", "command: [specimen, echo]"))
	giveDongles("3")
	u.AwaitPod("sidecar", "is ready", cluster.IsReady)

	u.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NAMESPACE}, handler: heavy, overhead: {podFixed: {memory: 1Pi}}}")
	defer u.Try("delete", "runtimeclass", u.Namespace)
	u.Apply(cluster.Pod{Name: "heavy", Spec: "runtimeClassName: $NAMESPACE"}.Manifest())
	awaitRefusal("heavy", "Insufficient memory")
}

func TestAPodWaitsForAHostPortOnTheNodeOfItsAffinity(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	pod := func(name string) cluster.Pod {
		return cluster.Pod{
			Name: name, Container: fmt.Sprintf("ports: [{containerPort: 8080, hostPort: %d}]", port),
			Spec: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
				"{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [node-1]}]}]}}}",
		}
	}
	u.Run(pod("first"))
	u.Apply(pod("second").Manifest())
	u.AwaitEvents("0/2 nodes are available: 1 node(s) didn't have free ports for the requested pod ports, 1 node(s) didn't match Pod's node affinity/selector.")
	u.Kubectl("delete", "pod", "first")
	if node := u.AwaitPod("second", "is ready", cluster.IsReady).Spec.NodeName; node != "node-2" {
		t.Errorf("the pod is on %s", node)
	}
}

func TestImagesPreferencesAndZonesChooseBetweenNodesThatFit(t *testing.T) {
	u := newUser(t)
	expectOn := func(node string, pod cluster.Pod) {
		u.Apply(pod.Manifest())
		u.Expect(u.AwaitPod(pod.Name, "is bound", func(p *corev1.Pod) bool { return p.Spec.NodeName != "" }).Spec.NodeName, node)
	}
	// Both nodes have one engine's images, so the difference is the test's own, and an agent at work would correct it.
	docker(t, "compose", "pause", "node-2-agent")
	defer docker(t, "compose", "unpause", "node-2-agent")
	defer mergePatch(u, "node/node-2 --subresource=status", `{"status": {"images": null}}`)
	mergePatch(u, "node/node-2 --subresource=status", fmt.Sprintf(`{"status": {"images": [{"names": [%q], "sizeBytes": 1000000000}]}}`, cluster.Image))
	expectOn("node-2", cluster.Pod{Name: "first"})
	expectOn("node-2", cluster.Pod{Name: "second"})
	expectOn("node-1", cluster.Pod{Name: "choosy", Spec: "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
		"[{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}}]}}"})

	defer u.Try("label", "nodes", "--all", "topology.kubernetes.io/zone-")
	for _, node := range cluster.Nodes {
		u.Kubectl("label", "node", node, "topology.kubernetes.io/zone=of-"+node)
	}
	defer u.Try("delete", "persistentvolume", u.Namespace, "--wait=false")
	u.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE, labels: {topology.kubernetes.io/zone: of-node-1}},
  spec: {storageClassName: $NAMESPACE, capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp, type: Directory}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
	expectOn("node-1", cluster.Pod{Name: "zoned", Spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"})
}
