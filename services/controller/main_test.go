package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

// These tests have a real gateway, and no node: pods stay pending, and go at once when deleted.

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`

func startReplica(t *testing.T, g *testbed.Gateway, name string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	gateway := g.Dial(pki.Controller)
	var running sync.WaitGroup
	running.Go(func() {
		reconcile.Service{View: feed.ControllerView, Lease: reconcile.ControllerLease, Controllers: controllers("the CA")}.Run(ctx, gateway, name)
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func awaitGone(t *testing.T, g *testbed.Gateway, path string) {
	t.Helper()
	eventually(t, path+" is gone", func() bool { return g.Get(path).Code == http.StatusNotFound })
}

func list(g *testbed.Gateway, path string) []metav1.PartialObjectMetadata {
	return testbed.Decode[metav1.PartialObjectMetadataList](g.Get(path).Want(200)).Items
}

func TestAChangeOfLeaderCreatesNoPodTwice(t *testing.T) {
	const replicas, pods = 250, "/api/v1/namespaces/default/pods"
	g := testbed.Start(t)
	stop := startReplica(t, g, "first")
	g.Post("/apply", fmt.Sprintf(web, replicas)).Want(200)
	eventually(t, "there is a pod", func() bool { return len(list(g, pods+"?limit=1")) > 0 })
	startReplica(t, g, "second")
	stop()
	eventually(t, "the second replica leads", func() bool {
		return strings.Contains(g.Get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"+reconcile.ControllerLease).Body, `"second"`)
	})
	eventually(t, "the Deployment counts its pods", func() bool {
		return strings.Contains(g.Get("/apis/apps/v1/namespaces/default/deployments/web").Body, fmt.Sprint(`"updatedReplicas":`, replicas))
	})
	events := testbed.Decode[corev1.EventList](g.Get("/api/v1/namespaces/default/events?fieldSelector=reason=SuccessfulCreate").Want(200))
	if created, now := len(events.Items), len(list(g, pods)); created != replicas || now != replicas {
		t.Errorf("%d pods were created, and %d exist; want %d", created, now, replicas)
	}

	g.Do(http.MethodDelete, "/apis/apps/v1/namespaces/default/deployments/web?propagationPolicy=Foreground", "").Want(200)
	awaitGone(t, g, "/apis/apps/v1/namespaces/default/deployments/web")
	if left := len(list(g, pods)); left > 0 {
		t.Errorf("%d pods have outlived their Deployment", left)
	}
}

func TestKindsThatComeAsMetadataAreCollectedAndEmptied(t *testing.T) {
	const secrets = "/api/v1/namespaces/team/secrets"
	g := testbed.Start(t)
	startReplica(t, g, "only")
	g.Post("/api/v1/namespaces", "metadata: {name: team}").Want(201)
	g.Post("/apply?namespace=team", fmt.Sprintf(web, 2)).Want(200)
	add := func(name, owner string) string {
		created := g.Post(secrets, fmt.Sprintf("{metadata: {name: %s, ownerReferences: [%s]}, stringData: {password: kept}}", name, owner)).Want(201)
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, name: %s, uid: %s}", name, testbed.Decode[corev1.Secret](created).UID)
	}
	add("of-a-stranger", "{apiVersion: example.com/v1, kind: Widget, name: unknown, uid: unknown}")
	add("collected", add("one", ""))
	add("orphaned", add("two", ""))
	g.Do(http.MethodDelete, secrets+"/one", "").Want(200)
	g.Do(http.MethodDelete, secrets+"/two?propagationPolicy=Orphan", "").Want(200)
	awaitGone(t, g, secrets+"/collected")
	awaitGone(t, g, secrets+"/two")
	if orphan := testbed.Decode[corev1.Secret](g.Get(secrets + "/orphaned").Want(200)); len(orphan.OwnerReferences) > 0 || string(orphan.Data["password"]) != "kept" {
		t.Errorf("the orphan is %v", orphan)
	}
	g.Get(secrets + "/of-a-stranger").Want(200)
	g.Post("/api/v1/namespaces/default/secrets", "{metadata: {name: misplaced, ownerReferences: ["+add("three", "")+"]}}").Want(201)
	eventually(t, "an owner in another namespace is warned of", func() bool {
		return len(list(g, "/api/v1/namespaces/default/events?fieldSelector=reason=OwnerRefInvalidNamespace,involvedObject.kind=Secret")) == 1
	})
	awaitGone(t, g, "/api/v1/namespaces/default/secrets/misplaced")

	g.Do(http.MethodDelete, "/api/v1/namespaces/team", "").Want(200)
	awaitGone(t, g, "/api/v1/namespaces/team")
	if left := len(list(g, secrets)) + len(list(g, "/api/v1/namespaces/team/pods")); left > 0 {
		t.Errorf("%d objects have outlived their namespace", left)
	}
}
