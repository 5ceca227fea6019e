package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

func TestProxiesSeeOnlyTheLabelsAddressAndPortsOfAPod(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	proxy := g.Dial(pki.Proxy("two"))
	follow(ctx, t, proxy, feed.ProxyView, &followed)
	g.Post("/apply", `
{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {tier: gold}, annotations: {note: swordfish}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}, annotations: {note: swordfish}}
spec:
  nodeName: one
  initContainers:
    - {name: setup, image: swordfish, ports: [{name: setup, containerPort: 1}]}
    - {name: sidecar, image: swordfish, restartPolicy: Always, ports: [{name: metrics, containerPort: 2}]}
  containers:
    - {name: swordfish, image: swordfish, args: [swordfish], env: [{name: KEY, value: swordfish}], ports: [{name: http, containerPort: 80}]}
`).Want(200)
	// see returns the stamp of the pod's last change in the view.
	see := func(when string, want ...string) (stamp cache.Stamp) {
		t.Helper()
		// A refusal, like any answer, has the caller's view published as far as it goes.
		revision, _ := proxy.Do(ctx, client.Create(configMap("refused", nil)))
		must(t, followed.Reach(ctx, revision))
		snapshot, err := subscribe(ctx, feedOf(t, g, pki.Proxy("two")), feed.ProxyView)
		must(t, err)
		shown := snapshot.String()
		var got []string
		followed.Read(func(s *cache.State) {
			for _, pod := range cache.Pods.All(s) {
				for _, port := range pod.Spec.Containers[0].Ports {
					got = append(got, fmt.Sprintf("%s %s %s %s", pod.Labels["app"], pod.Spec.NodeName, pod.Status.PodIP, port.Name))
				}
			}
			for change := range s.Everything() {
				shown += fmt.Sprint(change.After)
			}
			if team, ok := cache.Namespaces.Get(s, "", "team"); !ok || team.Labels["tier"] != "gold" || len(cache.NetworkPolicies.All(s)) != 1 {
				t.Errorf("%s, the view lacks the namespace's labels or the policy", when)
			}
			stamp = s.Stamp(cache.Pods.Ref("default", "web"))
		})
		if !slices.Equal(got, want) || strings.Contains(snapshot.String(), "10.244.1.2") != (len(want) > 0) {
			t.Errorf("%s, the view has %q, want %q; a new snapshot is %s", when, got, want, snapshot)
		}
		if strings.Contains(shown, "swordfish") {
			t.Errorf("%s, the view shows too much: %s", when, shown)
		}
		return stamp
	}
	see("before the pod has an address")

	g.Do("PATCH", pods+"/web/status", `{"status":{"podIP":"10.244.1.2"}}`, mergePatch).Want(200)
	before := see("with an address", "web one 10.244.1.2 http", "web one 10.244.1.2 metrics")
	g.Do("PATCH", pods+"/web/status", `{"status":{"message":"swordfish"}}`, mergePatch).Want(200)
	if see("with a message", "web one 10.244.1.2 http", "web one 10.244.1.2 metrics") != before {
		t.Error("a change that no rule depends on was sent to the proxies")
	}
	g.Do("PATCH", pods+"/web", `{"metadata":{"labels":{"app":"db"}}}`, mergePatch).Want(200)
	see("with a new label", "db one 10.244.1.2 http", "db one 10.244.1.2 metrics")
	g.Do("PATCH", pods+"/web/status", `{"status":{"phase":"Failed"}}`, mergePatch).Want(200)
	see("once it has ended")
}
