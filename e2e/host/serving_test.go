package host

import (
	"net/http"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestApplyFollowsAFileUntilItServes(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	file := cluster.File(cluster.Unprobed("web", "command: [specimen, serve, -warm-up=2s], ports: [{containerPort: 8080}]"), cluster.LoadBalancer("web", port))
	result := u.CLI(file, "apply", "-f", "-")
	t.Log(result.Output())
	if _, err := u.Visit(port); err != nil || result.Code != 0 || result.Stdout != "deployment.apps/web created\nservice/web created\n" {
		t.Errorf("apply ended with %d, and then: %v", result.Code, err)
	}
	u.Expect(result.Stderr, "replicaset/web-", "Not checked: whether container app of deployment/web works", "listens on port 8080", "Ready after")

	answer := u.Request(http.MethodPost, "/apply?follow&namespace="+u.Namespace, cluster.Deployment("other", 1))
	u.Expect(answer.Body, "deployment.apps/other created", "pod/other-", "Ready after")
}

func TestApplyStopsOnWhatWaitingCannotCure(t *testing.T) {
	t.Parallel()
	for reason, file := range map[string]string{
		"CrashLoopBackOff":     cluster.Unprobed("web", "command: [specimen, serve, -warm-up=5s, -fail-after=2s], ports: [{containerPort: 8080}]"),
		"MissingConfigMap":     web(inContainer, "envFrom: [{configMapRef: {name: settings}}]"),
		"NoSuchExecutable":     webWith("[specimen]", "[spceimen]"),
		"TargetPortClosed":     cluster.File(web(), strings.Replace(cluster.Service("web"), "8080", "9090", 1)),
		"SelectorMatchesNoPod": cluster.Service("web"),
	} {
		t.Run(reason, func(t *testing.T) {
			u := newParallelUser(t)
			var report cluster.Diagnosis
			u.Decode(u.Request(http.MethodPost, "/apply?wait=3m&namespace="+u.Namespace, file, "Accept: application/json"), http.StatusFailedDependency, &report)
			if report.Ready || len(report.Problems) != 1 || report.Problems[0].Reason != reason || report.Problems[0].Fix == "" {
				t.Errorf("got %+v", report)
			}
			// The broken pods of the first file must not be held against the one that mends it.
			u.Deploy(web(), cluster.Service("web"))
		})
	}
}

func TestAFailedApplyIsRolledBack(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(web(), cluster.ConfigMap("settings", "old"))
	broken := cluster.File(webWith("[specimen]", "[spceimen]"), cluster.ConfigMap("settings", "new"), cluster.ConfigMap("added", "new"))
	result := u.CLI(broken, "apply", "-f", "-", "--rollback-on-failure")
	t.Log(result.Output())
	if result.Code != 1 {
		t.Errorf("apply ended with %d", result.Code)
	}
	u.Expect(result.Stderr, "NoSuchExecutable", "Rolled back:", "deployment.apps/web reverted", "configmap/added deleted")
	u.Expect(u.Kubectl("get", "configmap/settings", "deploy/web", "-o", "jsonpath={..key} {..command}"), "old", `["specimen"]`)
	u.AwaitHealthy("deploy/web")
}
