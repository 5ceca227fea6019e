package safe

import (
	"slices"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const newGreeting = `{"spec": {"template": {"spec": {"containers": [{"name": "app", "args": ["serve", "-greeting=new-"]}]}}}}`

func TestAStatefulSetsPodsKeepTheirNamesThroughARolloutAndItsUndoing(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Workload("StatefulSet", "db", "replicas: 2", "serviceName: db"),
		"{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}, ports: [{port: 8080}]}}")
	u.Expect(u.Exec("db-0", "get", "http://db-1.db:8080", "1"), "db-1")
	first := u.Pod("db-0").UID

	u.Kubectl("patch", "statefulset", "db", "-p", `{"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}}`)
	u.Kubectl("patch", "statefulset", "db", "-p", newGreeting)
	u.Kubectl("rollout", "status", "statefulset/db")
	u.AwaitOutput("exec db-0 -- specimen get http://db-1.db:8080 1", "new-db-1")
	u.Expect(u.Kubectl("rollout", "history", "statefulset/db", "--revision=2"), "-greeting=new-")

	u.Kubectl("rollout", "undo", "statefulset/db")
	u.Kubectl("rollout", "status", "statefulset/db")
	u.Expect(u.Kubectl("rollout", "history", "statefulset/db"), "2 <none> 3 <none>")
	if args := u.Pod("db-1").Spec.Containers[0].Args; len(args) != 1 || u.Pod("db-0").UID != first {
		t.Errorf("db-1 runs %v, or db-0 was replaced from below the partition", args)
	}
}

func TestADaemonSetRunsOnEveryNodeAndRollsOut(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Workload("DaemonSet", "agent", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))
	u.Kubectl("patch", "daemonset", "agent", "-p", newGreeting)
	u.Kubectl("rollout", "status", "daemonset/agent")

	var nodes []string
	for _, pod := range u.AwaitReplicas("agent", len(cluster.Nodes)) {
		u.Expect(u.Exec(pod.Name, "get", "http://localhost:8080", "1"), "new-")
		nodes = append(nodes, pod.Spec.NodeName)
	}
	if slices.Sort(nodes); !slices.Equal(nodes, cluster.Nodes) {
		t.Errorf("want a pod on each node, got them on %v", nodes)
	}
	u.Expect(u.Kubectl("rollout", "undo", "daemonset/agent", "--to-revision=2"), "already matches revision 2")
	u.Expect(u.Kubectl("rollout", "undo", "daemonset/agent"), "rolled back")
	u.AwaitOutput("rollout history daemonset/agent", "2 <none> 3 <none>")
}

func TestAReplicationControllerKeepsItsPods(t *testing.T) {
	u := newUser(t)
	u.Deploy(`{apiVersion: v1, kind: ReplicationController, metadata: {name: old}, spec: {template: {metadata: {labels: {app: old}},
  spec: {containers: [{name: app, image: "$IMAGE", imagePullPolicy: IfNotPresent, command: [specimen, serve]}]}}}}`)
	u.Kubectl("scale", "rc", "old", "--replicas=2")
	u.AwaitOutput("get rc old", "old 2 2 2")
}

func TestAStuckRolloutKeepsServingAndIsUndone(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2, "-greeting=old-"), cluster.LoadBalancer("web", port))
	before, stopVisiting := cluster.Names(u.Pods("web")), u.KeepVisiting(port)

	u.Kubectl("patch", "deployment", "web", "-p",
		`{"spec": {"progressDeadlineSeconds": 3, "template": {"spec": {"containers": [{"name": "app", "args": ["serve", "-warm-up=1h"]}]}}}}`)
	u.Expect(u.Try("rollout", "status", "deployment/web").Output(), "exceeded its progress deadline")
	u.Kubectl("rollout", "undo", "deployment/web")
	after := cluster.Names(u.AwaitReplicas("web", 2))
	u.AwaitOutput("rollout status deployment/web", "successfully rolled out")

	u.Check(stopVisiting())
	if !slices.Equal(after, before) {
		t.Errorf("the pods %v became %v", before, after)
	}
}
