package tests

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/diagnosis"
)

const (
	appsHere, batchHere = "/apis/apps/v1/namespaces/default/", "/apis/batch/v1/namespaces/default/"
	selected            = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}"
)

// owner creates an object, and returns the metadata field that makes it another's controller.
func owner(g *testbed.Gateway, path, object string) string {
	made := testbed.Decode[metav1.PartialObjectMetadata](g.Post(path, object).Want(201))
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", made.APIVersion, made.Kind, made.Name, made.UID)
}

func wantProblems(t *testing.T, g *testbed.Gateway, subject string, want ...string) {
	t.Helper()
	var got []string
	for _, problem := range testbed.Decode[diagnosis.Report](g.Get("/why/"+subject, asJSON).Want(200)).Problems {
		got = append(got, problem.Object+" "+problem.Reason)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the problems of %s are %q, want %q", subject, got, want)
	}
}

func TestWhyWalksDownFromEveryOwner(t *testing.T) {
	g, _ := start(t)
	g.Post("/api/v1/nodes", "{metadata: {name: one}}").Want(201)
	gated := func(name, metadata string) {
		g.Post(pods, fmt.Sprintf("{metadata: {name: %s, %s}, spec: {schedulingGates: [{name: gate}], containers: [{name: c, image: i}]}}", name, metadata)).Want(201)
	}
	const job = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}"
	nightly := owner(g, batchHere+"cronjobs", "{metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {"+job+"}}}")
	wantProblems(t, g, "cronjob/nightly")
	gated("run", owner(g, batchHere+"jobs", "{metadata: {name: run, "+nightly+"}, "+job+"}"))

	g.Post("/apply?wait=1m", boatDefinition+"---\n"+boat("a", "")).Want(200)
	vessel := testbed.Decode[metav1.PartialObjectMetadata](g.Get(boats + "/a"))
	owned := fmt.Sprintf("ownerReferences: [{apiVersion: example.com/v1, kind: Boat, name: a, uid: %s}]", vessel.UID)
	gated("crew", "labels: {pod-template-generation: '1'}, "+owner(g, appsHere+"daemonsets", "{metadata: {name: crew, "+owned+"}, spec: {"+selected+"}}"))

	wantProblems(t, g, "cronjob/nightly", "pod/run SchedulingGated")
	wantProblems(t, g, "daemonset/crew", "pod/crew SchedulingGated")
	wantProblems(t, g, "boat/a", "pod/crew SchedulingGated")
}

func TestWhyFindsAnIngressWithoutItsCertificate(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", `{apiVersion: v1, kind: Secret, metadata: {name: shop-tls}}
---
{apiVersion: v1, kind: Service, metadata: {name: far}, spec: {type: ExternalName, externalName: example.com}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop},
  spec: {tls: [{secretName: shop-tsl}], defaultBackend: {service: {name: far, port: {number: 80}}}}}`).Want(200)
	wantProblems(t, g, "ingress/shop", "ingress/shop MissingSecret")
	g.Get("/why/ingress/shop").Want(200, `the nearest is "shop-tls"`, "/spec/tls/0/secretName")
}

func TestAWaitOutlastsAPodThatIsLeavingAQuota(t *testing.T) {
	g, _ := start(t)
	g.Post(pods, "{metadata: {name: old, finalizers: [example.com/hold]}, spec: {containers: [{name: c, image: i}]}}").Want(201)
	const quotas = "/api/v1/namespaces/default/resourcequotas"
	g.Post(quotas, "{metadata: {name: one}, spec: {hard: {pods: 1}}}").Want(201)
	g.Do("PATCH", quotas+"/one/status", `{"status":{"hard":{"pods":"1"},"used":{"pods":"1"}}}`, mergePatch).Want(200)
	const file = "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: new}, spec: {" + selected + "}}"
	g.Post("/apply", file).Want(200)
	g.Do("PATCH", appsHere+"replicasets/new/status", `{"status":{"observedGeneration":1,"conditions":[{"type":"ReplicaFailure","status":"True",
		"reason":"FailedCreate","message":"exceeded quota: one, requested: pods=1, used: pods=1, limited: pods=1"}]}}`, mergePatch).Want(200)
	g.Post("/apply?wait=1m", file).Want(424, "QuotaExceeded")
	g.Do("DELETE", pods+"/old", "").Want(200)
	g.Post("/apply?wait=2s", file).Want(504, "QuotaExceeded")
}
