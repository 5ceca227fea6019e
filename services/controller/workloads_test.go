package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/testbed"
)

const defaultPods = "/api/v1/namespaces/default/pods"

// report stands in for an agent.
func report(g *testbed.Gateway, pod, status string) {
	g.Do(http.MethodPatch, defaultPods+"/"+pod+"/status", `{"status": `+status+`}`, "Content-Type: application/merge-patch+json").Want(200)
}

func awaitText(t *testing.T, g *testbed.Gateway, path, text string) {
	t.Helper()
	eventually(t, path+" has "+text, func() bool { return strings.Contains(g.Get(path).Body, text) })
}

func TestConcurrentEvictionsSpendABudgetExactly(t *testing.T) {
	t.Parallel()
	const budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web"
	g := testbed.Start(t)
	g.Post("/apply", fmt.Sprintf(web, 12)+"\n---\n"+
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 3, selector: {matchLabels: {app: web}}}}`).Want(200)
	startReplica(t, g, "only")
	eventually(t, "the pods exist", func() bool { return len(list(g, defaultPods)) == 12 })
	all := list(g, defaultPods)
	for _, pod := range all {
		report(g, pod.Name, `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
	}
	awaitText(t, g, budget, `"disruptionsAllowed":3`)
	evict := func(pod, query string) testbed.Answer {
		return g.Post(defaultPods+"/"+pod+"/eviction"+query, "{apiVersion: policy/v1, kind: Eviction, metadata: {name: "+pod+"}}")
	}
	evict(all[0].Name, "?dryRun=All").Want(201)

	answers := make([]testbed.Answer, len(all))
	var evicting sync.WaitGroup
	for i, pod := range all {
		evicting.Go(func() { answers[i] = evict(pod.Name, "") })
	}
	evicting.Wait()
	var kept []string
	for i, answer := range answers {
		if answer.Code != http.StatusCreated {
			answer.Want(429, "would violate the pod's disruption budget", "The disruption budget web needs 9 healthy pods and has 9 currently")
			kept = append(kept, all[i].Name)
		}
	}
	if len(kept) != 9 {
		t.Fatalf("%d of 12 pods were kept, want 9", len(kept))
	}

	report(g, kept[0], `{"conditions": [{"type": "Ready", "status": "False"}]}`)
	awaitText(t, g, budget, `"currentHealthy":8`)
	evict(kept[0], "").Want(429)
	g.Do(http.MethodPatch, budget, `{"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}`, "Content-Type: application/merge-patch+json").Want(200)
	g.Do(http.MethodPatch, defaultPods+"/"+kept[0], `{"metadata": {"finalizers": ["example.com/hold"]}}`, "Content-Type: application/merge-patch+json").Want(200)
	evict(kept[0], "").Want(201)
	g.Get(defaultPods+"/"+kept[0]).Want(200, "EvictionByEvictionAPI", "deletionTimestamp")

	g.Post("/apply", `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {minAvailable: 0, selector: {}}}`).Want(200)
	evict(kept[1], "").Want(500, "more than one PodDisruptionBudget", "all and web")
}

func TestAWaitEndsWhenAJobFails(t *testing.T) {
	t.Parallel()
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {completionMode: Indexed, completions: 2, parallelism: 2, backoffLimit: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`
	g := testbed.Start(t)
	startReplica(t, g, "only")
	g.Post("/apply", job).Want(200)
	eventually(t, "the pods exist", func() bool { return len(list(g, defaultPods)) == 2 })
	report(g, list(g, defaultPods)[0].Name, `{"phase": "Failed"}`)
	if answer := g.Post("/apply?wait=9m", job); !strings.Contains(answer.Body, "BackoffLimitExceeded") {
		t.Errorf("the answer is %s", answer.Body)
	}
	g.Get("/apis/batch/v1/namespaces/default/jobs/once").Want(200, `"failed":2`)
}

func TestAStatefulSetWhosePodsCanNeverBeValidSaysSo(t *testing.T) {
	t.Parallel()
	g := testbed.Start(t)
	startReplica(t, g, "only")
	set := strings.NewReplacer("Deployment", "StatefulSet", "metadata: {name: web}", "metadata: {name: "+strings.Repeat("a", 60)+"}").Replace(fmt.Sprintf(web, 1))
	g.Post("/apply", set).Want(200, "controller-revision-hash will pass 63 characters")
	var events []corev1.Event
	eventually(t, "the Event has counted up", func() bool {
		events = testbed.Decode[corev1.EventList](g.Get("/api/v1/namespaces/default/events?fieldSelector=reason=FailedCreate").Want(200)).Items
		return len(events) > 0 && events[0].Count > 2
	})
	if len(events) != 1 || !strings.Contains(events[0].Message, "metadata.labels") || !strings.Contains(events[0].Message, "63") {
		t.Errorf("the Events are %v", events)
	}
	awaitText(t, g, "/apis/apps/v1/namespaces/default/statefulsets", `"type":"ReplicaFailure"`)
}

func TestTheStandardRolesAreFilledIn(t *testing.T) {
	t.Parallel()
	const roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
	g := testbed.Start(t)
	startReplica(t, g, "only")
	g.Post(roles, `{metadata: {name: widgets, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
  rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get]}]}`).Want(201)
	awaitText(t, g, roles+"/admin", `"widgets"`)
	g.Get(roles+"/admin").Want(200, `"pods/exec"`, `"rolebindings"`, `"pods/log"`)
}

func TestCustomResourcesAreCollectedAndEmptied(t *testing.T) {
	t.Parallel()
	const definition, widgets, maps = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com", "/apis/example.com/v1/namespaces/%s/widgets", "/api/v1/namespaces/default/configmaps"
	g := testbed.Start(t)
	startReplica(t, g, "only")
	g.Post("/apply", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: team}}`).Want(200)
	here := fmt.Sprintf(widgets, "default")
	for _, name := range []string{"background", "foreground", "orphan", "defined"} {
		owner := testbed.Decode[corev1.ConfigMap](g.Post(here, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: "+name+"}}").Want(201))
		meta := fmt.Sprintf("metadata: {name: of-%s, ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: %[1]s, uid: %s, blockOwnerDeletion: true}]}", name, owner.UID)
		g.Post(here, "{apiVersion: example.com/v1, kind: Widget, "+meta+"}").Want(201)
		g.Post(maps, meta).Want(201)
	}
	for _, policy := range []string{"Background", "Foreground", "Orphan"} {
		g.Do(http.MethodDelete, here+"/"+strings.ToLower(policy)+"?propagationPolicy="+policy, "").Want(200)
		awaitGone(t, g, here+"/"+strings.ToLower(policy))
	}
	g.Get(here + "/of-foreground").Want(404)
	awaitGone(t, g, here+"/of-background")
	g.Do(http.MethodDelete, "/api/v1/namespaces/team", "").Want(200)
	awaitGone(t, g, "/api/v1/namespaces/team")
	g.Get(fmt.Sprintf(widgets, "team") + "/one").Want(404)
	g.Get(here + "/of-orphan").Want(200)

	g.Do(http.MethodDelete, definition, "").Want(200)
	awaitGone(t, g, maps+"/of-defined")
	g.Get(maps + "/of-orphan").Want(200)
}
