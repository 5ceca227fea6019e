package host

import (
	"slices"
	"strconv"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestADeploymentScalesWhileNATSIsStopped(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"))
	docker(t, "compose", "stop", "nats")
	defer docker(t, "compose", "up", "--detach", "--wait")

	u.Kubectl("scale", "deployment", "web", "--replicas=3")
	replicas := cluster.Names(u.AwaitReplicas("web", 3))
	u.Until("the Service leads to every replica", func() error {
		got := u.Answerers(replicas[0], "http://web")
		return cluster.Unless(slices.Equal(got, replicas), "it leads to %v", got)
	})
}

func TestPodsKeepServingWhileEveryServiceRestarts(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port))
	before := containers(t, project, "pod-namespace="+u.Namespace)
	stopVisiting := u.KeepVisiting(port)

	docker(t, "compose", "restart", "postgres", "nats", "gateway", "controller", "scheduler",
		"node-1-agent", "node-1-proxy", "node-2-agent", "node-2-proxy")
	docker(t, "compose", "up", "--detach", "--wait")
	u.Deploy(cluster.Deployment("later", 2))

	u.Check(stopVisiting())
	after := containers(t, project, "pod-namespace="+u.Namespace)
	for _, id := range before {
		if !slices.Contains(after, id) {
			t.Errorf("container %s was replaced", id)
		}
	}
}

func TestEverythingIsThereAfterARestartAndAfterDownAndUp(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port), cluster.ConfigMap("settings", "blue"))
	u.Kubectl("create", "secret", "generic", "login", "--from-literal=password=s3cret")
	inventory := func() string {
		return u.Kubectl("get", "deployments,replicasets,pods,services,configmaps,secrets,serviceaccounts", "-o",
			`jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.uid} {.spec.clusterIP} {.data}{"\n"}{end}`)
	}
	before := inventory()
	expectAllBack := func() {
		t.Helper()
		awaitPage(u, port)
		pods := cluster.Names(u.AwaitReplicas("web", 2))
		u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port))
		if got := u.Answerers(pods[0], "http://web:"+strconv.Itoa(port)); !slices.Equal(got, pods) {
			t.Errorf("the Service leads to %v, want %v", got, pods)
		}
		if after := inventory(); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	}

	docker(t, "compose", "restart")
	docker(t, "compose", "up", "--detach", "--wait")
	expectAllBack()

	cluster.Run(t, command(t, "make", "down"))
	if left := containers(t, project); len(left) > 0 {
		t.Errorf("down left the containers %v", left)
	}
	docker(t, "compose", "up", "--detach", "--wait")
	expectAllBack()
}
