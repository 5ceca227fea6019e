package tracing

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
)

func TestAChangeIsDescribedByWhatItDid(t *testing.T) {
	const (
		running = `{name: app, state: {running: {}}}`
		ready   = `podIP: 10.0.0.2, conditions: [{type: Ready, status: "True"}]`
		crash   = `{terminated: {exitCode: 137, reason: OOMKilled, containerID: a, startedAt: "2030-01-01T00:00:00Z"}}`
		leaving = `metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`
	)
	for _, c := range []struct {
		kind          *kinds.Kind
		asked         bool
		before, after string
		want          string
	}{
		{kinds.Pod, false, "{}", "spec: {nodeName: node-1}", "bound to node-1"},
		{kinds.Pod, false, "{}", "status: {phase: Pending}", "(is Pending)"},
		{kinds.Pod, false, "{}", "status: {" + ready + ", containerStatuses: [" + running + "]}", "started container app; ready at 10.0.0.2"},
		{kinds.Pod, false, "status: {" + ready + ", containerStatuses: [" + running + "]}", "status: {containerStatuses: [{name: app, state: {running: {}}, lastState: " + crash + "}]}",
			"container app exited with code 137 (OOMKilled); started container app; no longer ready"},
		{kinds.Pod, false, "{}", "status: {containerStatuses: [{name: app, state: " + crash + "}]}", "started container app; container app exited with code 137 (OOMKilled)"},
		{kinds.Pod, false, "status: {containerStatuses: [{name: app, state: " + crash + "}]}", "status: {phase: Running, containerStatuses: [{name: app, lastState: " + crash + "}]}", "(is Running)"},
		{kinds.Pod, false, "{}", leaving, "told to terminate"},
		{kinds.Pod, false, leaving, "", "deleted"},
		{kinds.ReplicaSet, false, "", "spec: {replicas: 1}", "created with 1 replica"},
		{kinds.ReplicaSet, false, "spec: {replicas: 1}", "spec: {replicas: 3}", "scaled from 1 to 3"},
		{kinds.Deployment, false, "spec: {replicas: 2}", "{spec: {replicas: 2}, status: {replicas: 2}}", "(status.replicas set to 2)"},
		{kinds.Deployment, false, "spec: {replicas: 2}", "{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}}", "rolled out, with 2 of 2 available"},
		{kinds.EndpointSlice, false, "", "endpoints: [{addresses: [a], conditions: {ready: false}}]", "(lists 1 pod, 0 ready)"},
		{kinds.EndpointSlice, false, "endpoints: [{addresses: [a]}]", "endpoints: [{addresses: [b]}]", "endpoint added for b, and removed for a"},
		{kinds.Service, false, "{}", "status: {loadBalancer: {ingress: [{ip: 127.0.0.1, ports: [{port: 80}, {port: 81, error: Taken}]}]}}", "opened on the host at 127.0.0.1:80"},
		{kinds.ConfigMap, true, "data: {a: p, b: p}", "data: {a: q, c: p, d: p}", "stored: data.a p → q, data.b removed, data.c set to p and 1 more"},
		{kinds.Secret, true, "data: {a: cA==}", "data: {a: cQ==, b: cQ==}", "stored: data.a changed, data.b added"},
	} {
		decode := func(text string) kinds.Object {
			if text == "" {
				return nil
			}
			object := c.kind.New()
			if err := yaml.Unmarshal([]byte(text), object); err != nil {
				t.Fatal(err)
			}
			return object
		}
		var got []string
		for _, said := range describe(c.kind, past.Versions{Before: decode(c.before), After: decode(c.after)}, c.asked) {
			if said.minor {
				said.summary = "(" + said.summary + ")"
			}
			got = append(got, said.summary)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("a %s from %s to %s: got %q, want %q", c.kind.Kind, c.before, c.after, got, c.want)
		}
	}
}
