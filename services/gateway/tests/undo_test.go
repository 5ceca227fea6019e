package tests

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/history"
	"wherry.dev/wherry/services/internal/pki"
)

func undo(g *testbed.Gateway, revision int64, headers ...string) testbed.Answer {
	return g.Post(fmt.Sprint("/undo/", revision), "", headers...)
}

func TestUndoTakesBackAWholeApplyAndNothingElse(t *testing.T) {
	g, _ := start(t)
	set := func(documents ...string) int64 {
		return testbed.Decode[report](g.Post("/apply?set=app&prune", fileOf(documents...), asJSON).Want(200)).Revision
	}
	first := set(web, configMapYAML("old", "data: {a: b}"))
	second := set(strings.Replace(web, "web:1", "web:2", 1), configMapYAML("new", ""))
	g.Do("PATCH", deployments+"/web?fieldManager=scaler", `{"spec": {"replicas": 7}}`, mergePatch).Want(200)

	head := headOf(g)
	g.Post(fmt.Sprint("/undo/", second, "?dryRun"), "").Want(200, "configmap/new deleted", "dry run")
	if headOf(g) != head {
		t.Fatal("a dry run has stored something")
	}
	undone := testbed.Decode[history.Undoing](undo(g, second, asJSON).Want(200, `"spec.template.spec.containers[web].image"`))
	g.Get(deployments+"/web").Want(200, `"image":"web:1"`, `"replicas":7`)
	g.Get(configMaps+"/old").Want(200, `"a":"b"`)
	g.Get(configMaps + "/new").Want(404)
	g.Get(fmt.Sprint("/trace?revision=", undone.Revision)).Want(200, "3 objects in one transaction")

	undo(g, second).Want(409, "admin changed spec.template.spec.containers[web].image of deployment/web", "admin made configmap/old again")
	undo(g, first).Want(409, "admin changed spec.replicas of deployment/web")
	// An undoing is a change like any other, and it has left the fields with their managers.
	undo(g, undone.Revision).Want(200, "configmap/new restored", "configmap/old deleted")
	g.Post("/apply", strings.NewReplacer("web:1", "web:3", "replicas: 2", "replicas: 7").Replace(web)).Want(200)
}

func TestUndoNamesWhoIsInTheWayAndChangesNothing(t *testing.T) {
	g, _ := start(t)
	applied(g, configMapYAML("a", "data: {v: one}"), configMapYAML("b", "data: {v: one}"))
	revision := applied(g, configMapYAML("a", "data: {v: two}"), configMapYAML("b", "data: {v: two}"))
	alice := grantTo(g, "alice", "patch", `apiGroups: [""], resources: [configmaps], verbs: [get, patch]`)
	undo(g, revision, grantTo(g, "carol", "read", `apiGroups: [""], resources: [configmaps], verbs: [get]`)).Want(403, `cannot update resource "configmaps"`)
	g.Post(fmt.Sprint("/undo/", revision, "?dryRun"), "", alice).Want(200)
	g.Do("PATCH", configMaps+"/b", `{"data": {"v": "three"}}`, mergePatch, alice).Want(200)
	g.Do("PATCH", configMaps+"/b", `{"data": {"other": "field"}}`, mergePatch).Want(200)
	undo(g, revision).Want(409, "alice changed data.v of configmap/b at revision")
	g.Get(configMaps+"/a").Want(200, `"data":{"v":"two"}`)
	blind := grantTo(g, "bob", "update", `apiGroups: [""], resources: [configmaps], verbs: [update]`)
	undo(g, revision, blind).Want(403, "cannot read")
}

func TestUndoPassesAdmission(t *testing.T) {
	g, _ := start(t)
	pod := "{apiVersion: v1, kind: Pod, metadata: {name: root}, spec: {hostPID: true, containers: [{name: app, image: app}]}}"
	applied(g, pod)
	revision := testbed.Decode[report](g.Do("DELETE", "/apply", pod, asJSON).Want(200)).Revision
	applied(g, securedNamespace("default", "enforce: baseline"))
	undo(g, revision).Want(403, "PodSecurity")
}

func TestUndoRestoresWhatTheClusterHadFilledIn(t *testing.T) {
	g, _ := start(t)
	for _, document := range []string{
		"{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}",
		"{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: NodePort, ports: [{port: 80}]}}",
		fileOf(boatDefinition, boat("skiff", "oars: 4")),
	} {
		applied(g, document)
		document = document[strings.LastIndex(document, "{apiVersion"):]
		undo(g, testbed.Decode[report](g.Do("DELETE", "/apply", document, asJSON).Want(200)).Revision).Want(200, " restored")
		g.Post("/apply", document).Want(200, " unchanged")
	}
	undo(g, applied(g, boat("skiff", "oars: 6, crew: [{name: ann}]"))).Want(200, "reverted: spec.crew[ann], spec.oars")
	g.Get(boats+"/skiff").Want(200, `"spec":{"oars":4}`)
}

func TestUndoDeletesNoNamespaceOrDefinitionThatOthersHaveFilled(t *testing.T) {
	g, _ := start(t)
	revision := applied(g, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", configMapYAML("own", "  namespace: shop"), boatDefinition, boat("own", ""))
	later := applied(g, configMapYAML("theirs", "  namespace: shop"), boat("theirs", ""))
	undo(g, revision).Want(409, "made configmap/theirs", "lost with namespace/shop", "made boat/theirs")
	undo(g, later).Want(200)
	undo(g, revision).Want(200, "namespace/shop deleted", "boat.example.com/own deleted")
}

func TestUndoDeletesNoDefinitionWhoseObjectsServeAnOwnerThatStays(t *testing.T) {
	g, _ := start(t)
	applied(g, configMapYAML("stays", ""))
	revision := applied(g, boatDefinition, configMapYAML("goes", ""))
	launch := func(owner string) {
		uid := testbed.Decode[metav1.PartialObjectMetadata](g.Get(configMaps + "/" + owner)).UID
		applied(g, fmt.Sprintf("{apiVersion: example.com/v1, kind: Boat, metadata: {name: %s, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %[1]s, uid: %s}]}, spec: {}}", owner, uid))
	}
	launch("goes")
	g.Post(fmt.Sprint("/undo/", revision, "?dryRun"), "").Want(200)
	launch("stays")
	undo(g, revision).Want(409, "made boat/stays")
}

func TestUndoDeletesOnlyTheClaimsThatTheTransactionLedToAndSaysSo(t *testing.T) {
	g, ctx := start(t)
	const set = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 1, selector: {matchLabels: {app: db}},
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}}`
	earlier := applied(g, configMapYAML("earlier", ""))
	shop, db := applied(g, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"), applied(g, set)
	undo(g, applied(g, strings.Replace(set, "replicas: 1", "replicas: 2", 1))).Want(200, "scaling statefulset/db back deletes the claims")
	uid := testbed.Decode[metav1.PartialObjectMetadata](g.Get("/apis/apps/v1/namespaces/default/statefulsets/db")).UID

	for _, c := range []struct {
		revision         int64
		object, metadata string
	}{
		{shop, "namespace/shop", "namespace: shop"},
		{db, "statefulset/db", fmt.Sprintf("namespace: default, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %s}]", uid)},
	} {
		provide := func(name string, origin int64) {
			var claim corev1.PersistentVolumeClaim
			must(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: %s, %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name, c.metadata), &claim))
			_, err := g.Dial(pki.Controller).Do(ctx, client.Create(&claim).Because(cache.Stamp{Revision: origin, Origin: origin}))
			must(t, err)
		}
		provide("own", c.revision)
		g.Post(fmt.Sprint("/undo/", c.revision, "?dryRun"), "").Want(200, "deleting "+c.object+" deletes its claims")
		provide("other", earlier)
		undo(g, c.revision).Want(409, "made persistentvolumeclaim/other", "lost with "+c.object)
	}
	undo(g, db, grantTo(g, "alice", "read", `apiGroups: [apps], resources: [statefulsets], verbs: [get]`)).Want(403, "cannot delete")
}
