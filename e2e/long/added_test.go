package long

import (
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func nodeCommand(t *testing.T, u *cluster.User, args ...string) cluster.Result {
	t.Helper()
	return cluster.Try(t, command(t, "wherry", slices.Concat([]string{"node", "--kubeconfig", u.Kubeconfig()}, args)...))
}

// addNode returns the name of a node that is removed when the test ends.
func addNode(t *testing.T, u *cluster.User, args ...string) string {
	t.Helper()
	added := nodeCommand(t, u, append([]string{"add"}, args...)...)
	name, ok := strings.CutSuffix(strings.TrimPrefix(added.Stdout, "node/"), " added\n")
	if !ok {
		t.Fatal(added.Output())
	}
	t.Cleanup(func() { nodeCommand(t, u, "rm", name, "--force") })
	return name
}

// partsOf lists a node's containers or volumes, which may have further labels.
func partsOf(t *testing.T, kind, node string, labels ...string) []string {
	t.Helper()
	args := []string{kind, "ls", "--quiet"}
	if kind == "container" {
		args = append(args, "--all")
	}
	for _, label := range append(labels, "cluster="+project, "node="+node) {
		args = append(args, "--filter", "label=wherry.dev/"+label)
	}
	return strings.Fields(docker(t, args...))
}

func TestANodeIsAddedServesAndIsDrainedAndRemoved(t *testing.T) {
	u := newUser(t)
	for args, refusal := range map[string]string{
		"add Big_One": "cannot be a node's name", "add gateway": "is taken", "add node-1": "is taken", "add --memory lots": "must be a quantity",
		"add --label a/b/c=d": "metadata.labels", "rm node-2": "defined in compose.yaml", "rm node-9": "not found",
	} {
		u.Expect(nodeCommand(t, u, strings.Fields(args)...).Stderr, refusal)
	}
	node := addNode(t, u, "--label", "node-role.kubernetes.io/worker=", "--cpu", "1", "--memory", "1Gi")
	u.Expect(u.Kubectl("get", "nodes"), "node-3 Ready worker")
	awaitField(u, "node/"+node, "{.status.capacity.cpu} {.status.capacity.memory}", "1 1Gi")
	u.Expect(nodeCommand(t, u, "add", node).Stderr, "already exists")
	u.Expect(u.Kubectl("--namespace=kube-system", "logs", "kubelet-"+node), "joined the cluster")
	u.Expect(cluster.Run(t, command(t, "wherry", "config", "--kubeconfig", u.Kubeconfig())), "proxy/"+node+" WHERRY_JOIN_TOKEN (hidden)")

	u.Kubectl("cordon", "node-1", "node-2")
	defer u.Kubectl("uncordon", "node-1", "node-2")
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"),
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}")
	u.Kubectl("uncordon", "node-1", "node-2")
	u.Deploy(cluster.Workload("DaemonSet", "everywhere"))
	u.Run(cluster.Pod{Name: "far", Spec: cluster.On("node-1")}, cluster.Pod{Name: "bare", Spec: cluster.On(node)})
	web := u.Pods("web")[0]
	u.Expect(web.Spec.NodeName, node)
	u.Expect(u.Exec("far", "get", "http://web/peer", "1"), u.Pod("far").Status.PodIP)
	u.Until("the new node's pod reaches another node's", func() error {
		return cluster.Has(u.TryExec("bare", "get", "http://"+u.Pod("far").Status.PodIP+":8080", "1").Stdout, "far")
	})

	u.Expect(nodeCommand(t, u, "rm", node).Stderr, u.Namespace+"/bare; pass --force")
	u.Expect(nodeCommand(t, u, "rm", node, "--force", "--timeout=1s").Output(), "has to wait. The disruption budget web needs 1 healthy pods", "it stays cordoned")
	u.AwaitPod(web.Name, "is spared", cluster.IsReady)
	u.Kubectl("scale", "deployment", "web", "--replicas=2")
	u.Expect(nodeCommand(t, u, "rm", node).Output(), web.Name+" evicted", "node/"+node+" removed")

	if left := slices.Concat(partsOf(t, "container", node), partsOf(t, "volume", node)); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
	u.Expect(u.Try("get", "node", node).Stderr, "NotFound")
	u.Expect(u.Try("--namespace=kube-system", "get", "secret", "wherry-node-"+node).Stderr, "NotFound")
	u.AwaitOutput("get pods --all-namespaces --field-selector spec.nodeName="+node, "No resources found")
	u.AwaitReplicas("web", 2)
}

func TestAnAddedNodeFollowsTheClusterThroughUpgradeRestartAndDown(t *testing.T) {
	u := newUser(t)
	node := addNode(t, u, "spare")
	u.Apply(cluster.Service("web"))
	u.Run(cluster.Pod{Name: "far", Spec: cluster.On("node-2")}, cluster.Pod{Name: "web", Spec: cluster.On(node)})
	awaitServing := func() {
		t.Helper()
		u.Until("a pod of another node reaches the added one's", func() error { return cluster.Has(u.TryExec("far", "get", "http://web", "1").Stdout, "web") })
		u.AwaitOutput("logs web", "serving as web")
	}
	awaitServing()

	// The same programs under another ID are an upgrade as far as Compose and the agent can tell.
	image := docker(t, "compose", "config", "--images", "init")
	former := docker(t, "image", "inspect", "--format", "{{.Id}}", image)
	build := command(t, "docker", "build", "--quiet", "--tag", image, "-")
	build.Stdin = strings.NewReader("FROM " + image + "\nLABEL upgraded=" + u.Namespace)
	upgraded, pods := cluster.Run(t, build), partsOf(t, "container", node, "role=container")
	docker(t, "compose", "up", "--detach", "--wait", "--remove-orphans")
	for _, service := range []string{"kubelet", "kube-proxy"} {
		u.AwaitOutput("--namespace=kube-system get pod "+service+"-"+node+" -o jsonpath={.status.containerStatuses[0].imageID}", upgraded)
	}
	awaitServing()
	if now := partsOf(t, "container", node, "role=container"); !slices.Equal(now, pods) {
		t.Errorf("the upgrade replaced the containers %v with %v", pods, now)
	}

	docker(t, "compose", "restart")
	docker(t, "compose", "up", "--detach", "--wait")
	awaitServing()

	cluster.Run(t, command(t, "make", "down"))
	ours := "label=wherry.dev/cluster=" + project
	if left := docker(t, "ps", "--all", "--quiet", "--filter", ours) + docker(t, "network", "ls", "--quiet", "--filter", ours); left != "" {
		t.Errorf("down left these containers and networks:\n%s", left)
	}
	docker(t, "tag", former, image)
	docker(t, "rmi", upgraded)
	docker(t, "compose", "up", "--detach", "--wait")
	awaitServing()
}
