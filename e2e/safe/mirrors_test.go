package safe

import (
	"net/http"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const inSystem = "--namespace=kube-system"

func TestTheServicesLogsTellTheStoryOfAnApply(t *testing.T) {
	u := newUser(t)
	u.Expect(u.Kubectl(inSystem, "get", "pods"),
		"kube-apiserver-node-1 1/1 Running", "kube-controller-manager-node-1 1/1 Running", "kube-scheduler-node-1 1/1 Running",
		"postgres-node-1 1/1 Running", "nats-node-1 1/1 Running", "kubelet-node-1 1/1 Running", "kube-proxy-node-1 1/1 Running", "kube-proxy-node-2 1/1 Running")
	scheduler := u.Start(inSystem, "logs", "-l", "component=kube-scheduler", "--follow", "--tail=-1")
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"))
	pod := u.Pods("web")[0]
	name := u.Namespace + "/" + pod.Name

	scheduler.Await("bind pods/" + name + " to " + pod.Spec.NodeName)
	for selector, lines := range map[string][]string{
		"component=kube-apiserver":          {"created deployments.apps/" + u.Namespace + `/web" service=gateway by=admin`},
		"component=kube-controller-manager": {"create replicasets.apps/" + u.Namespace + "/web-"},
		"component=kubelet":                 {"pod=" + name + " phase=Running ready=true"},
		"k8s-app=kube-proxy":                {"of=services/" + u.Namespace + "/web"},
		"component=postgres":                {"database system is ready"},
		"component=nats":                    {"Server is ready"},
	} {
		u.AwaitOutput(inSystem+" logs --tail=-1 -l "+selector, lines...)
	}
	if last := u.Kubectl(inSystem, "logs", "kube-apiserver-node-1", "--tail=2"); strings.Count(last, "\n") != 1 {
		t.Errorf("want two lines, got:\n%s", last)
	}
	u.Expect(u.Kubectl(inSystem, "top", "pods"), "kube-apiserver-node-1", "kube-proxy-node-2")
}

func TestAServicesMirrorIsReadOnly(t *testing.T) {
	u := newUser(t)
	const pod = "kubelet-node-2"
	for _, args := range [][]string{
		{"exec", pod, "--", "wherry"}, {"attach", pod}, {"port-forward", pod, ":80"}, {"debug", pod, "--image=" + cluster.Image, "--profile=general"},
		{"label", "pod", pod, "app=web"}, {"set", "image", "pod/" + pod, "kubelet=other"},
	} {
		u.Expect(u.Try(append([]string{inSystem}, args...)...).Stderr, "read-only mirror", "`wherry store`")
	}
	u.Expect(u.Request(http.MethodGet, "/api/v1/namespaces/kube-system/pods/"+pod+":80/proxy/", "").Body, "read-only mirror")

	describe := func(path string) string {
		return u.Try(inSystem, "get", "pod", pod, "-o", "jsonpath="+path).Stdout
	}
	if shown := describe("{.status.podIP}{.spec.containers[0].env}{.spec.containers[0].args}{.spec.containers[0].resources}"); shown != "{}" {
		t.Errorf("the mirror has an address, settings or requests: %s", shown)
	}
	uid, container := describe("{.metadata.uid}"), describe("{.status.containerStatuses}")
	u.Kubectl(inSystem, "delete", "pod", pod)
	u.Until("the mirror is back, of the same run of the same container", func() error {
		now := describe("{.status.containerStatuses}")
		return cluster.Unless(now == container && describe("{.metadata.uid}") != uid, "it has %s, and had %s", now, container)
	})
}

func TestAMirrorThatAUserMakesShowsNothingAndRunsNothing(t *testing.T) {
	u := newUser(t)
	hash := u.Kubectl(inSystem, "get", "pod", "postgres-node-1", "-o", `jsonpath={.metadata.annotations.kubernetes\.io/config\.mirror}`)
	// The finalizer keeps it there for long enough to be asked.
	u.Apply(`{apiVersion: v1, kind: Pod, spec: {nodeName: node-1, containers: [{name: postgres, image: $IMAGE}]}, metadata: {name: postgres-node-1,
  finalizers: [example.com/held], annotations: {kubernetes.io/config.source: wherry, kubernetes.io/config.mirror: "` + hash + `"}}}`)
	u.AwaitOutput("get pods", "Terminating")
	u.Kubectl("patch", "pod", "postgres-node-1", "--subresource=status", "--type=merge", "-p",
		`{"status": {"phase": "Running", "containerStatuses": [{"name": "postgres", "state": {"running": {}}}]}}`)
	u.Expect(u.Try("logs", "postgres-node-1").Output(), "mirrors nothing that its node runs")
	u.Expect(u.Try("exec", "postgres-node-1", "--", "true").Output(), "mirrors nothing that its node runs")
	u.Kubectl("patch", "pod", "postgres-node-1", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	u.AwaitOutput("get pods", "No resources found")
}
