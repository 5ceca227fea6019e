package safe

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

func kubectlApply(t *testing.T, u *cluster.User, manifest string, flags ...string) cluster.Result {
	t.Helper()
	command := u.Command(append([]string{"apply", "-f", "-"}, flags...)...)
	command.Stdin = strings.NewReader(u.Fill(manifest))
	return cluster.Try(t, command)
}

func TestKubectlFromApplyToDelete(t *testing.T) {
	u := newUser(t)
	u.Expect(u.Kubectl("version"), "Server Version: v1.37.")
	u.Expect(u.Kubectl("get", "nodes"), "node-1 Ready", "node-2 Ready")

	file := cluster.File(cluster.Deployment("web", 1), cluster.Service("web"))
	u.Expect(kubectlApply(t, u, file).Output(), "deployment.apps/web created service/web created")
	u.Expect(kubectlApply(t, u, file).Output(), "deployment.apps/web unchanged service/web unchanged")
	u.Expect(u.Kubectl("wait", "--for=condition=Available", "deployment/web", "--timeout=3m"), "condition met")
	pod := u.Pods("web")[0]
	u.Expect(u.Kubectl("get", "pods", "-o", "wide"), "NAME READY STATUS RESTARTS AGE IP NODE", pod.Name+" 1/1 Running 0", pod.Status.PodIP+" "+pod.Spec.NodeName)
	u.Expect(u.Kubectl("get", "all"), "pod/"+pod.Name, "service/web ClusterIP", "deployment.apps/web 1/1", "replicaset.apps/web-")
	u.Expect(u.Kubectl("describe", "deployment", "web"), "1 desired | 1 updated | 1 total | 1 available", "ScalingReplicaSet")
	u.Expect(u.Kubectl("describe", "node", pod.Spec.NodeName), "Ready True", pod.Name)
	u.Expect(u.Kubectl("logs", "deployment/web"), "serving as "+pod.Name)

	watch := u.Start("get", "deployments", "-w")
	watch.Await("web 1/1")
	u.Expect(kubectlApply(t, u, cluster.Deployment("web", 2)).Output(), "deployment.apps/web configured")
	watch.Await("web 2/2")
	u.Expect(u.Kubectl("rollout", "status", "deployment/web"), `deployment "web" successfully rolled out`)

	u.Expect(u.Kubectl("delete", "deployment/web", "service/web"), `deployment.apps "web" deleted`, `service "web" deleted`)
	u.AwaitReplicas("web", 0)
}

func TestKubectlCreatesADeployment(t *testing.T) {
	u := newUser(t)
	// The policy is set before any pod exists, so that no registry is asked for the image.
	u.Expect(u.Kubectl("create", "deployment", "web", "--image", cluster.Image, "--replicas=0", "--", "specimen", "serve"), "deployment.apps/web created")
	u.Kubectl("patch", "deployment", "web", "-p", `{"spec": {"template": {"spec": {"containers": [{"name": "wherry-e2e", "imagePullPolicy": "Never"}]}}}}`)
	u.Expect(u.Kubectl("scale", "deployment", "web", "--replicas=1"), "deployment.apps/web scaled")
	u.Kubectl("rollout", "status", "deployment/web")
	u.Expect(u.Kubectl("get", "deployments"), "web 1/1 1 1")
}

func TestKubectlRefusesAMisspeltField(t *testing.T) {
	u := newUser(t)
	u.Expect(kubectlApply(t, u, cluster.Pod{Name: "typo", Spec: "restartPolcy: Never"}.Manifest()).Stderr, `unknown field "spec.restartPolcy"`)
	u.Expect(u.Try("get", "pod", "typo").Stderr, "NotFound")
}

func TestKubectlLogsAndExec(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "app", Container: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}"})

	follow := u.Start("logs", "-f", "app")
	follow.Await("serving as app")
	u.Exec("app", "get", "http://localhost:8080/log/later", "1")
	follow.Await("later")
	if last := u.Kubectl("logs", "app", "--tail=1"); last != "later" {
		t.Errorf("want the last line alone, got %q", last)
	}

	cat := u.Command("exec", "-i", "app", "--", "specimen", "cat")
	cat.Stdin = strings.NewReader("there and back")
	u.Expect(cluster.Run(t, cat), "there and back")

	if failed := u.TryExec("app", "exit", "5", "oops"); failed.Code != 5 || failed.Stdout != "" || !strings.HasPrefix(failed.Stderr, "oops\n") {
		t.Errorf("want code 5 and oops on standard error, got %+v", failed)
	}
}

func TestExecGivesASlowReaderEveryByteAndThenTheExitCode(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "app"})
	const size = 50_000_000
	command := u.Command("exec", "app", "--", "specimen", "emit", strconv.Itoa(size), "9")
	output, err := command.StdoutPipe()
	u.Check(err)
	u.Check(command.Start())

	// At this pace the process ends while much of its output is still on the way.
	var received bytes.Buffer
	for range time.Tick(10 * time.Millisecond) {
		if _, err := io.CopyN(&received, output, 100_000); err != nil {
			break
		}
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != 9 || received.Len() != size {
		t.Fatalf("want %d bytes and code 9, got %d and %v", size, received.Len(), err)
	}
	for i, b := range received.Bytes() {
		if b != byte(i%251) {
			t.Fatalf("byte %d is wrong", i)
		}
	}
}
