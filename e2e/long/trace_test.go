package long

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func inquiry(t *testing.T, u *cluster.User, args ...string) *exec.Cmd {
	return command(t, "wherry", append(args, "--kubeconfig", u.Kubeconfig(), "-n", u.Namespace)...)
}

func traceText(t *testing.T, u *cluster.User, args ...string) string {
	t.Helper()
	text := cluster.Run(t, inquiry(t, u, append([]string{"trace"}, args...)...))
	t.Log("\n" + text)
	return text
}

func TestATraceSurvivesRestartsOfTheControllerAndTheGateway(t *testing.T) {
	u := newUser(t)
	// With no scheduler, the rollout stands still between its pods and their nodes.
	docker(t, "compose", "stop", "scheduler")
	defer docker(t, "compose", "start", "scheduler")
	file := []string{cluster.Deployment("web", 2), cluster.Service("web")}
	u.Apply(file...)
	u.Until("the pods exist", func() error { return cluster.Unless(len(u.Pods("web")) == 2, "they do not") })
	controller := docker(t, "compose", "ps", "--quiet", "controller")
	docker(t, "kill", controller)
	defer docker(t, "start", controller)
	docker(t, "compose", "start", "scheduler")
	u.AwaitReplicas("web", 2)
	if early := u.Trace("deploy/web").Objects("endpoint", ""); len(early) > 0 {
		t.Fatalf("the kill has left the controller no work: %v", early)
	}
	docker(t, "start", controller)
	u.Deploy(file...)
	before := u.Trace("deploy/web")
	u.ExpectServed(before)
	traceText(t, u, "deploy/web")

	docker(t, "compose", "restart", "gateway")
	u.AwaitOutput("get deployment web", "web 2/2")
	u.Deploy(file...)
	after := u.Trace("deploy/web")
	if lost := slices.DeleteFunc(before, func(step cluster.Step) bool { return slices.Contains(after, step) }); len(lost) > 0 {
		t.Errorf("the gateway's restart has lost %+v", lost)
	}
}

func TestTwoRolloutsAtOnceNeverMix(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("red", 2), cluster.LoadBalancer("red", u.FreePort()), cluster.Deployment("blue", 2), cluster.LoadBalancer("blue", u.FreePort()))
	expectOwn := func() {
		t.Helper()
		for name, other := range map[string]string{"red": "blue", "blue": "red"} {
			steps := u.Trace("deploy/" + name)
			u.ExpectServed(steps)
			if objects := steps.Objects("", ""); strings.Contains(fmt.Sprint(objects), "/"+other) || len(steps.Objects("created", "pod/")) != 2 {
				t.Errorf("the trace of %s has %v", name, objects)
			}
		}
	}
	expectOwn()
	red, blue := cluster.Deployment("red", 2, "--greeting=new"), cluster.Deployment("blue", 2, "--greeting=new")
	u.Apply(red)
	u.Apply(blue)
	u.Deploy(red, blue)
	expectOwn()
	traceText(t, u, "deploy/red")

	// A rollout that overtakes another of the same Deployment keeps its own pods.
	u.Apply(cluster.Deployment("red", 2, "--warm-up=1h"))
	u.Until("the stuck pod has started", func() error {
		return cluster.Unless(len(u.Trace("deploy/red").Objects("started", "pod/")) == 1, "it has not")
	})
	stuck := u.Trace("deploy/red")
	u.Deploy(cluster.Deployment("red", 2, "--greeting=mended"))
	mended, overtaken := u.Trace("deploy/red"), u.Trace(fmt.Sprint("deploy/red?revision=", stuck[0].Revision))
	own := overtaken.Objects("created", "pod/")
	if len(own) != 1 || len(overtaken.Objects("ready", "")) > 0 || len(mended.Objects("created", "pod/")) != 2 || !slices.Contains(mended.Objects("terminating", ""), own[0]) {
		t.Errorf("the overtaken rollout has %+v\nand the later one %+v", overtaken, mended)
	}
}

func TestAHundredPodsAreOneLineOfATrace(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("web", 100) + "\n      " + cluster.On("nowhere"))
	u.Until("every pod has been turned away", func() error {
		warned := u.Trace("deploy/web").Objects("warning", "pod/")
		return cluster.Unless(len(warned) == 100, "%d have", len(warned))
	})
	text := traceText(t, u, "deploy/web")
	if u.Expect(text, "100 pods created", "FailedScheduling"); strings.Count(text, "\n") > 15 {
		t.Error("the trace is not folded")
	}
}

func TestFollowingATraceShowsARolloutToItsEnd(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("web", 5, "--warm-up=3s"), cluster.LoadBalancer("web", u.FreePort()))
	u.Expect(traceText(t, u, "deploy/web", "--follow"), "admitted", "opened on the host", "rules live on node-1", "rules live on node-2", "rolled out, with 5 of 5")
	u.Expect(traceText(t, u, "deploy/web"), "5 pods created, bound, pulled, started")

	u.Kubectl("delete", "deploy/web")
	u.Expect(traceText(t, u, "deploy/web", "--follow"), "deployment/web deleted", "endpoint removed")
	if left := u.Pods("web"); len(left) > 0 {
		t.Errorf("the trace ended before %v did", cluster.Names(left))
	}
	traceText(t, u, "deploy/web")
}

func TestATraceOfARealRolloutObeysRBAC(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"), "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter2}}")
	u.Kubectl("create", "role", "some", "--verb=get", "--resource=deployments,pods")
	u.Kubectl("create", "rolebinding", "some", "--role=some", "--user=alice")
	const alice = "Impersonate-User: alice"
	steps := u.Trace("deploy/web", alice)
	if objects := steps.Objects("", ""); len(objects) != 2 || len(steps.Objects("ready", "pod/")) != 1 || len(steps.Objects("pulled", "")) > 0 {
		t.Errorf("she may read the Deployment and its pod, and sees %+v", steps)
	}
	for _, path := range []string{"/trace/svc/web", "/history/secret/key", "/past/pods"} {
		if answer := u.Request(http.MethodGet, path+"?namespace="+u.Namespace, "", alice); answer.Code != http.StatusForbidden {
			t.Errorf("%s answered %d: %s", path, answer.Code, answer.Body)
		}
	}
	for _, path := range []string{"/history/secret/key", "/past/secret/key"} {
		body := u.Request(http.MethodGet, path+"?namespace="+u.Namespace, "", "Accept: application/json").Body
		if u.Expect(body, "(hidden)"); strings.Contains(body, "hunter2") || strings.Contains(body, "aHVudGVyMg") {
			t.Errorf("%s gives the Secret away: %s", path, body)
		}
	}
}

// expectInferred checks the trace of a Site that has just been made, and that its operator has made ready.
func expectInferred(t *testing.T, u *cluster.User) {
	t.Helper()
	steps := u.Trace("site/shop")
	for _, step := range steps {
		if byOperator := strings.HasPrefix(step.Actor, "system:serviceaccount:"); step.Inferred != byOperator {
			t.Errorf("only the operator's steps are inferred, but there is %+v", step)
		}
	}
	if len(steps.Objects("ready", "pod/")) != 2 {
		t.Errorf("the trace does not reach the Site's pods: %+v", steps)
	}
	u.Expect(traceText(t, u, "site/shop"), "deployment/shop created with 2 replicas (inferred)")
}
