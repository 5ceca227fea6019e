package long

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestHelmInstallsUpgradesRollsBackAndUninstalls(t *testing.T) {
	u := newParallelUser(t)
	home, port := t.TempDir(), u.FreePort()
	t.Cleanup(func() { u.Kubectl("delete", "crd", "signs.chart.example.com", "--ignore-not-found") })
	try := func(args ...string) cluster.Result {
		helm := command(t, "bin/helm", slices.Concat(args, []string{"--namespace", u.Namespace, "--kubeconfig", u.Kubeconfig()})...)
		helm.Env = append(os.Environ(), "HOME="+home)
		return cluster.Try(t, helm)
	}
	helm := func(args ...string) string {
		t.Helper()
		result := try(args...)
		if result.Code != 0 {
			t.Fatalf("helm %s:\n%s", args, result.Output())
		}
		return result.Output()
	}
	// There is no polling here: once Helm has waited, the release is ready.
	expectRelease := func(replicas int, greeting string) {
		t.Helper()
		u.Expect(u.Kubectl("get", "deployment", "site"), fmt.Sprintf("site %d/%[1]d %[1]d %[1]d", replicas))
		u.Expect(helm("test", "site", "--logs"), "Phase: Succeeded", greeting+"site-")
		page, err := u.Visit(port)
		u.Check(err)
		u.Expect(page, greeting+"site-")
	}
	password := func() string { return u.Kubectl("get", "secret", "site", "-o", "jsonpath={.data.PASSWORD}") }
	const chart = "e2e/long/testdata/site"

	u.Expect(helm("install", "site", chart, "--wait", "--set", fmt.Sprintf("image=%s,port=%d", cluster.Image, port)), "STATUS: deployed")
	expectRelease(1, "hello-")
	u.Expect(u.Kubectl("get", "sign", "site", "-o", "jsonpath={.spec.text}"), "hello-")
	first := password()

	upgrade := []string{"upgrade", "site", chart, "--reuse-values", "--set", "replicas=2,greeting=ahoy-,banner=false"}
	helm(append(upgrade, "--dry-run=server")...)
	u.Expect(helm(append(upgrade, "--wait")...), "REVISION: 2")
	expectRelease(2, "ahoy-")
	u.Expect(u.Kubectl("logs", "job/site-migrate"), "migrated to revision 2")
	u.Expect(u.Try("get", "sign", "site").Stderr, "NotFound")
	if password() != first {
		t.Error("the chart's lookup did not find its Secret")
	}

	helm("rollback", "site", "1", "--wait")
	expectRelease(1, "hello-")
	u.Kubectl("get", "sign", "site")

	// Helm applies on the server, so what somebody else has set is a conflict.
	u.Kubectl("scale", "deployment", "site", "--replicas=3")
	u.Expect(try(upgrade...).Stderr, "conflict", ".spec.replicas")
	helm(append(upgrade, "--force-conflicts", "--wait=legacy")...)
	u.AwaitReplicas("site", 2)
	u.Expect(helm("history", "site"), "Rollback to 1", "failed", "deployed")

	helm("uninstall", "site", "--wait", "--cascade=foreground")
	// Helm's wait passes over the kinds that it has not listed yet, so it may end early.
	u.Until("the release is gone", func() error {
		left := u.Kubectl("get", "deployments,replicasets,services,secrets,signs", "-o", "name")
		return cluster.Unless(left == "", "there is still %s", left)
	})
	if left := u.Pods("site"); len(left) > 0 {
		t.Errorf("a deletion in the foreground left the pods %v", cluster.Names(left))
	}
}
