package tests

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/gateway/testbed"
)

func headOf(g *testbed.Gateway) string {
	return testbed.Decode[corev1.ConfigMapList](g.Get(configMaps).Want(200)).ResourceVersion
}

func TestBadRequestsNameTheCauseAndStoreNothing(t *testing.T) {
	g, _ := start(t)
	before := headOf(g)
	g.Post(configMaps, "metadata:\n  name: a\n data: [").Want(400, `"kind":"Status"`, "document 1, line")
	g.Post(configMaps, "").Want(400, "empty")
	g.Post(configMaps, web).Want(400, "apps/v1")
	g.Post(configMaps, configMapYAML("a", "---\n"+configMapYAML("b", ""))).Want(400, "POST /apply")
	g.Post(configMaps, configMapYAML("a", "  namespace: other")).Want(400, "does not match the namespace")
	g.Post(configMaps, configMapYAML("A_", "data: {'a b': c}")).Want(422, `"field":"metadata.name"`, `"field":"data[a b]"`)
	g.Post(configMaps, configMapYAML("a", "data: {k: "+strings.Repeat("x", 3<<20)+"}")).Want(413, "3 MiB")
	g.Post("/apply", strings.Repeat("#", 32<<20+1)).Want(413, "32 MiB")
	g.Post(configMaps+"?fieldValidation=Strict", configMapYAML("a", "dta: {}")).Want(400, `unknown field "dta"`)
	g.Post(configMaps+"?dryRun=yes", configMapYAML("a", "")).Want(422, "dryRun")
	g.Post("/api/v1/namespaces/nowhere/configmaps", configMapYAML("a", "")).Want(404, `namespaces "nowhere" not found`)
	g.Do("POST", configMaps, "{}", "Content-Type: application/x-www-form-urlencoded").Want(415, "application/yaml")
	g.Do("POST", configMaps, "{\n\"a\" 1}", jsonBody).Want(400, "line 2")
	g.Do("PUT", configMaps, "{}", jsonBody).Want(405)
	g.Get("/apply").Want(405)
	g.Get(configMaps, "Accept: text/html").Want(406)
	g.Get("/api/v1/widgets").Want(404)
	g.Get("/api/v1/configmaps/a").Want(404)
	g.Get("/api/v1/namespaces/default/nodes").Want(404)
	g.Get(configMaps + "/a%00").Want(404)
	g.Get(configMaps, "Authorization: Bearer wrong").Want(401, `"reason":"Unauthorized"`)
	g.Post("/apply", web, "Authorization: Basic none").Want(401)
	g.Get("/changes", "Authorization: Bearer wrong").Want(401)
	g.Get("/version", "Authorization: Basic none").Want(200, "v1.37")
	if after := headOf(g); after != before {
		t.Errorf("the revision went from %s to %s", before, after)
	}
}

func TestATypedClientWorksInEachEncoding(t *testing.T) {
	g, ctx := start(t)
	for _, media := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		config := rest.CopyConfig(g.Config)
		config.ContentType, config.AcceptContentTypes = media, media
		client := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
		watcher, err := client.Watch(ctx, metav1.ListOptions{})
		must(t, err)
		object, err := client.Create(ctx, configMap("a", nil), metav1.CreateOptions{})
		must(t, err)
		object.BinaryData = map[string][]byte{"k": {0, 255}}
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
		must(t, err)
		if list, err := client.List(ctx, metav1.ListOptions{}); err != nil || len(list.Items) != 1 || string(list.Items[0].BinaryData["k"]) != "\x00\xff" {
			t.Errorf("%s: listed %v (%v)", media, list, err)
		}
		if err := client.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions("another")); !apierrors.IsConflict(err) {
			t.Errorf("%s: a deletion with another uid got %v", media, err)
		}
		must(t, client.Delete(ctx, "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
		must(t, client.DeleteCollection(ctx, *metav1.NewPreconditionDeleteOptions(string(object.UID)), metav1.ListOptions{}))
		expect(t, watcher, "ADDED a", "MODIFIED a", "DELETED a")
		watcher.Stop()
	}
}

func TestANameIsNeverAPrefixOrAPattern(t *testing.T) {
	g, _ := start(t)
	for _, namespace := range []string{"team", "team-a"} {
		g.Post("/api/v1/namespaces", "metadata: {name: "+namespace+"}").Want(201)
		g.Post("/api/v1/namespaces/"+namespace+"/configmaps", configMapYAML("c", "")).Want(201)
	}
	if list := testbed.Decode[corev1.ConfigMapList](g.Do("DELETE", "/api/v1/namespaces/team/configmaps", "").Want(200)); len(list.Items) != 1 {
		t.Errorf("deleted %d objects, want 1", len(list.Items))
	}
	g.Get("/api/v1/namespaces/team/configmaps").Want(200, `"items":[]`)
	g.Get("/api/v1/namespaces/team-a/configmaps/c").Want(200)

	const roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
	g.Post(roles, "metadata: {name: axb}").Want(201)
	g.Get(roles + "/a_b").Want(404)
	g.Post(roles, "metadata: {name: a_b}").Want(201)
	g.Do("DELETE", roles+"/a_b", "").Want(200)
	g.Get(roles + "/axb").Want(200)
}

func TestApplyingEmptyFieldsAgainChangesNothing(t *testing.T) {
	g, _ := start(t)
	file := strings.Replace(web, "  name: web\n", "  name: web\n  annotations: {}\n  creationTimestamp: null\n", 1) + "          resources: {}\n          env: []\n"
	const path = deployments + "/web?fieldManager=operator"
	g.Do("PATCH", path, file, applyPatch).Want(201)
	// Setting the manager's time back stands for the second that passes between applies.
	const longAgo = `[{"op":"replace","path":"/metadata/managedFields/0/time","value":"2020-01-01T00:00:00Z"},{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]`
	g.Do("PATCH", deployments+"/web", longAgo, "Content-Type: application/json-patch+json").Want(200, "2020-01-01")
	before := headOf(g)
	for range 2 {
		g.Do("PATCH", path, file, applyPatch).Want(200, "2020-01-01")
	}
	if after := headOf(g); after != before {
		t.Errorf("the revision went from %s to %s", before, after)
	}
}

func TestServerSideApplyConflictsAndForce(t *testing.T) {
	g, _ := start(t)
	g.Do("PATCH", deployments+"/web?fieldManager=first", web, applyPatch).Want(201)
	other := strings.Replace(web, "replicas: 2", "replicas: 3", 1)
	g.Do("PATCH", deployments+"/web?fieldManager=second", other, applyPatch).Want(409, `conflict with "first"`, ".spec.replicas")
	g.Do("PATCH", deployments+"/web?fieldManager=second&force=true", other, applyPatch).Want(200, `"replicas":3`, `"generation":2`)
	g.Do("PATCH", deployments+"/web/scale?fieldManager=scaler", `{"spec":{"replicas":5}}`, mergePatch).Want(200, `"kind":"Scale"`)
	g.Do("PATCH", deployments+"/web?fieldManager=second", other, applyPatch).Want(409, `conflict with "scaler"`)
	g.Do("PATCH", deployments+"/web", web, applyPatch).Want(422, "fieldManager")
}

func TestAServiceKeepsWhatItWasAllocated(t *testing.T) {
	g, _ := start(t)
	const service = `{"metadata":{"name":"%s"},"spec":{"type":"NodePort","clusterIP":"%s","ports":[{"port":80,"nodePort":%d}]}}`
	created := testbed.Decode[corev1.Service](g.Post(services, fmt.Sprintf(service, "a", "", 0)).Want(201))
	address, port := created.Spec.ClusterIP, created.Spec.Ports[0].NodePort
	g.Do("PUT", services+"/a", fmt.Sprintf(service, "a", "", 0), jsonBody).Want(200, `"clusterIP":"`+address+`"`, fmt.Sprint(`"nodePort":`, port))

	other := g.StartGateway()
	other.Post(services, fmt.Sprintf(service, "b", address, 0)).Want(422, "spec.clusterIPs")
	other.Post(services, fmt.Sprintf(service, "b", "", port)).Want(422, "spec.ports[0].nodePort")
	g.Do("DELETE", services+"/a", "").Want(200)
	other.Post(services, fmt.Sprintf(service, "b", address, port)).Want(201)
}

func TestAPortIsKnownByItsNumberAndItsProtocol(t *testing.T) {
	g, _ := start(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP, targetPort: %d}]}}"
	g.Do("PATCH", services+"/dns?fieldManager=a", fmt.Sprintf(service, 53), applyPatch).Want(201)
	g.Do("PATCH", services+"/dns?fieldManager=a", fmt.Sprintf(service, 5353), applyPatch).Want(200,
		`"protocol":"TCP","port":53,"targetPort":53}`, `"protocol":"UDP","port":53,"targetPort":5353}`)
}

func TestAJSONPatchMayReplaceAMissingField(t *testing.T) {
	g, _ := start(t)
	g.Post(deployments, web).Want(201)
	g.Do("PATCH", deployments+"/web", `[{"op":"replace","path":"/spec/paused","value":true}]`, "Content-Type: application/json-patch+json").Want(200, `"paused":true`)
	g.Get(deployments+"/web/scale", "Accept: application/json;as=Table;v=v1;g=meta.k8s.io").Want(200, `"cells":["web",2,0,`)
}

func TestAPodCanBeReplacedByItsFile(t *testing.T) {
	g, _ := start(t)
	const file = `{"metadata":{"name":"p"},"spec":{"serviceAccountName":"a","containers":[{"name":"c","image":"i","envFrom":[{"secretRef":{"name":"%s"}}]}]}}`
	g.Post("/api/v1/namespaces/default/serviceaccounts",
		`{metadata: {name: a, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: own}], automountServiceAccountToken: false}`).Want(201)
	g.Post(pods, fmt.Sprintf(file, "other")).Want(403, `"other" is not allowed`)
	g.Post(pods, fmt.Sprintf(file, "own")).Want(201)
	g.Do("PUT", pods+"/p", fmt.Sprintf(file, "own"), jsonBody).Want(200, `"priority":0`, "node.kubernetes.io/not-ready")
}

func TestStatusAndSpecAreWrittenApart(t *testing.T) {
	g, _ := start(t)
	g.Post(deployments, web+"status: {replicas: 9}").Want(201, `"status":{}`)
	const both = `{"spec":{"replicas":%d},"status":{"replicas":%[1]d}}`
	g.Do("PATCH", deployments+"/web/status", fmt.Sprintf(both, 4), mergePatch).Want(200)
	got := testbed.Decode[appsv1.Deployment](g.Do("PATCH", deployments+"/web", fmt.Sprintf(both, 7), strategic).Want(200))
	if *got.Spec.Replicas != 7 || got.Status.Replicas != 4 || got.Generation != 2 {
		t.Errorf("got spec %d and status %d at generation %d", *got.Spec.Replicas, got.Status.Replicas, got.Generation)
	}
}

func TestFinalizersAndGracePeriodsHoldADeletion(t *testing.T) {
	g, ctx := start(t)
	g.Post(configMaps, configMapYAML("a", "  finalizers: [example.com/hold]")).Want(201)
	g.Do("DELETE", configMaps+"/a?propagationPolicy=Foreground", "").Want(200, "deletionTimestamp", "foregroundDeletion")
	g.Do("PATCH", configMaps+"/a", `{"metadata":{"finalizers":["example.com/new"]}}`, mergePatch).Want(422)
	g.Do("PATCH", configMaps+"/a", `{"metadata":{"finalizers":null}}`, mergePatch).Want(200)
	g.Get(configMaps + "/a").Want(404)

	_, err := g.Clients().CoreV1().Pods("default").Create(ctx, podOn("one", "p"), metav1.CreateOptions{})
	must(t, err)
	g.Do("DELETE", pods+"/p", "").Want(200, `"deletionGracePeriodSeconds":30`)
	g.Do("DELETE", pods+"/p?gracePeriodSeconds=60", "").Want(200, `"deletionGracePeriodSeconds":30`)
	g.Do("DELETE", pods+"/p?gracePeriodSeconds=0", "").Want(200)
	g.Get(pods + "/p").Want(404)

	g.Post("/api/v1/namespaces", "metadata: {name: going}").Want(201)
	g.Do("DELETE", "/api/v1/namespaces/going", "").Want(200, "Terminating")
	g.Post("/api/v1/namespaces/going/configmaps", configMapYAML("a", "")).Want(403, "being terminated")
	g.Do("DELETE", "/api/v1/namespaces/default", "").Want(403)
}

func TestOtherShapesOfAnAnswer(t *testing.T) {
	g, ctx := start(t)
	g.Post(configMaps, configMapYAML("a", "data: {k: "+strings.Repeat("x", 200<<10)+"}")).Want(201)
	const table = "Accept: application/json;as=Table;v=v1;g=meta.k8s.io"
	g.Get(configMaps, table).Want(200, `"kind":"Table"`, `"cells":["a",1,`, `"kind":"PartialObjectMetadata"`)
	g.Get(configMaps+"?watch=1&timeoutSeconds=1", table).Want(200, `"type":"ADDED"`, `"cells":["a",1,`)
	g.Get(configMaps+"/a", "Accept: application/yaml").Want(200, "kind: ConfigMap\n")
	if zipped := g.Get(configMaps, "Accept-Encoding: gzip").Want(200); zipped.Header.Get("Content-Encoding") != "gzip" || len(zipped.Body) > 10<<10 {
		t.Errorf("got %d bytes with the headers %v", len(zipped.Body), zipped.Header)
	}

	client := metadata.NewForConfigOrDie(g.Config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil || len(list.Items) != 1 || list.Items[0].Name != "a" {
		t.Fatalf("listed %v (%v)", list, err)
	}
	watcher, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	must(t, err)
	defer watcher.Stop()
	_, err = client.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
	must(t, err)
	expect(t, watcher, "MODIFIED a")
}

func TestOddFieldsAreWarnedOfByDefault(t *testing.T) {
	g, _ := start(t)
	const odd = `{"metadata":{"generateName":"a"},"data":{},"data":{},"x\r\nSet-Cookie: y":1}`
	warnings := g.Do("POST", configMaps, odd, jsonBody).Want(201).Header.Values("Warning")
	if len(warnings) != 2 || !strings.Contains(warnings[0], `duplicate field \"data\"`) || !strings.Contains(warnings[1], "unknown field") {
		t.Errorf("the warnings are %q", warnings)
	}
	if warnings := g.Do("POST", configMaps+"?fieldValidation=Ignore", odd, jsonBody).Want(201).Header.Values("Warning"); len(warnings) > 0 {
		t.Errorf("with Ignore, the warnings are %q", warnings)
	}
}
