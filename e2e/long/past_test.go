package long

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAnApplyIsTracedRecalledAndUndone(t *testing.T) {
	u := newParallelUser(t)
	ask := func(args ...string) string { return cluster.Run(t, inquiry(t, u, args...)) }
	refusal := func(args ...string) string { return cluster.Try(t, inquiry(t, u, args...)).Stderr }
	u.Deploy(cluster.Deployment("web", 2, "--greeting=first"), cluster.Service("web"))
	first := u.Trace("deploy/web")
	u.ExpectServed(first)
	u.Expect(ask("trace", "deploy/web"), "admitted 2 objects", "already pulled", "rules live on node-1", "rules live on node-2", "The critical path took")
	u.Expect(ask("trace", "deploy", "web", "-o", "otlp"), `"name": "deployment/web stored"`)
	u.Expect(refusal("trace", "deploy/wbe"), `did you mean "web"?`)

	u.Deploy(cluster.Deployment("web", 2, "--greeting=second"), cluster.ConfigMap("extra", "\x1b[2J"))
	var log struct{ Changes []struct{ Revision int64 } }
	u.Check(json.Unmarshal([]byte(ask("history", "deploy/web", "-o", "json")), &log))
	if len(log.Changes) != 2 {
		t.Fatalf("want the two applies, got %+v", log)
	}
	second := fmt.Sprint(log.Changes[1].Revision)
	u.Expect(ask("history", "deploy/web"), "admin updated deployment/web", "- - --greeting=first + - --greeting=second")
	u.Expect(ask("get", "deploy", "--at", fmt.Sprint(log.Changes[1].Revision-1)), "NAME READY UP-TO-DATE AVAILABLE AGE web 2/2 2 2")
	u.Expect(ask("get", "deploy/web", "--at", fmt.Sprint(first[0].Revision), "-o", "yaml"), "- --greeting=first")

	u.Expect(ask("undo", second), "deployment.apps/web reverted", "configmap/extra deleted")
	u.Expect(ask("trace", "deploy/web", "--follow"), "scaled from 0 to 1", "rules live on node-2", "rolled out, with 2 of 2 available")
	u.Expect(u.Kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.containers[0].args[1]}."), "--greeting=first --greeting=first.")
	u.Expect(refusal("undo", second), "cannot be undone: admin changed spec.template.spec.containers[app].args of deployment/web")
	if gone := ask("history", "cm/extra"); strings.Contains(gone, "\x1b") || cluster.Has(gone, "admin deleted configmap/extra", "[2J") != nil {
		t.Errorf("the history of a deleted object is %q", gone)
	}
}
