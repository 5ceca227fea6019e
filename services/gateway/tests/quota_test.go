package tests

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	quotas       = "/api/v1/namespaces/default/resourcequotas"
	volumeClaims = "/api/v1/namespaces/default/persistentvolumeclaims"
)

func quotaYAML(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// podWith has further fields of the container, and of the spec.
func podWith(name, container, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: i, %s}], %s}}", name, container, spec)
}

func claimOf(name, class, size string) string {
	return fmt.Sprintf("{metadata: {name: %s}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}", name, class, size)
}

func fileOf(documents ...string) string { return strings.Join(documents, "\n---\n") }

func TestTwentyConcurrentCreatesAgainstAQuotaOfFiveAdmitFive(t *testing.T) {
	first, ctx := start(t)
	gateways := []*kubernetes.Clientset{first.Clients(), first.StartGateway().Clients()}
	for round := range 5 {
		namespace := fmt.Sprint("round-", round)
		first.Post("/api/v1/namespaces", "metadata: {name: "+namespace+"}").Want(201)
		first.Post("/api/v1/namespaces/"+namespace+"/resourcequotas", quotaYAML("five", "hard: {pods: 5}")).Want(201)
		var admitted atomic.Int32
		var creating sync.WaitGroup
		for i := range 20 {
			creating.Go(func() {
				pod := podOn("", fmt.Sprint("p", i))
				pod.Namespace = namespace
				switch _, err := gateways[i%2].CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{}); {
				case err == nil:
					admitted.Add(1)
				case !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "exceeded quota: five, requested: pods=1, used: pods=5, limited: pods=5"):
					t.Error(err)
				}
			})
		}
		creating.Wait()
		stored := testbed.Decode[corev1.PodList](first.Get("/api/v1/namespaces/" + namespace + "/pods").Want(200)).Items
		if admitted.Load() != 5 || len(stored) != 5 {
			t.Fatalf("%d were admitted and %d stored", admitted.Load(), len(stored))
		}
		first.Get("/api/v1/namespaces/"+namespace+"/resourcequotas/five").Want(200, `"used":{"pods":"5"}`)
	}
}

func TestAQuotaCountsWhatIsStoredAndNotWhatItsStatusSays(t *testing.T) {
	g, ctx := start(t)
	g.Post(pods, podWith("before", "resources: {requests: {cpu: 600m}}", "")).Want(201)
	g.Post(quotas, quotaYAML("compute", "hard: {requests.cpu: 1}")).Want(201)
	g.Do("PATCH", quotas+"/compute/status", `{"status":{"used":{"requests.cpu":"0"}}}`, mergePatch).Want(200)
	g.Post(pods, podWith("silent", "", "")).Want(403, "failed quota: compute: must specify requests.cpu for: c")
	large := podWith("large", "resources: {requests: {cpu: 500m}}", "")
	g.Post(pods, large).Want(403, "requested: requests.cpu=500m, used: requests.cpu=600m, limited: requests.cpu=1")
	g.Post(pods+"?dryRun=All", large).Want(403, "exceeded quota")
	if _, err := g.Dial(pki.Controller).Do(ctx, client.Create(podOn("", "owned"))); !apierrors.IsForbidden(err) {
		t.Errorf("a controller's pod got %v", err)
	}

	g.Do("PATCH", pods+"/before/status", `{"status":{"phase":"Succeeded"}}`, mergePatch).Want(200)
	g.Post(pods, large).Want(201)
	const resize = `{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":"%s"}}}]}}`
	g.Do("PATCH", pods+"/large/resize", fmt.Sprintf(resize, "1100m"), strategic).Want(403, "requested: requests.cpu=600m")
	g.Do("PATCH", pods+"/large/resize", fmt.Sprintf(resize, "1"), strategic).Want(200)

	g.Do("PATCH", quotas+"/compute", `{"spec":{"hard":{"requests.cpu":"1m"}}}`, mergePatch).Want(200)
	g.Do("PATCH", pods+"/large", `{"metadata":{"labels":{"over":"quota"}}}`, mergePatch).Want(200)
}

func TestQuotaScopes(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", fileOf(
		"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}",
		quotaYAML("idle", "hard: {pods: 1}, scopes: [BestEffort]"),
		quotaYAML("brief", "hard: {pods: 0}, scopes: [Terminating]"),
		quotaYAML("urgent", "hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}"),
	)).Want(200)
	const sized = "resources: {requests: {cpu: 1}}"
	g.Post(pods, podWith("a", "", "")).Want(201)
	g.Post(pods, podWith("b", "", "")).Want(403, "exceeded quota: idle")
	g.Post(pods, podWith("b", sized, "priorityClassName: high")).Want(403, "exceeded quota: urgent")
	g.Post(pods, podWith("b", sized, "")).Want(201)
	g.Do("PATCH", pods+"/b", `{"spec":{"activeDeadlineSeconds":5}}`, mergePatch).Want(403, "exceeded quota: brief")
}

func TestQuotasOnStorageServicesAndCustomObjects(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", fileOf(boatDefinition, quotaYAML("all",
		"hard: {requests.storage: 3Gi, gold.storageclass.storage.k8s.io/persistentvolumeclaims: 1, services.nodeports: 1, count/boats.example.com: 1}"))).Want(200)
	g.Post(volumeClaims, claimOf("a", "gold", "2Gi")).Want(201)
	g.Post(volumeClaims, claimOf("b", "gold", "1Gi")).Want(403, "requested: gold.storageclass.storage.k8s.io/persistentvolumeclaims=1")
	g.Post(volumeClaims, claimOf("b", "tin", "2Gi")).Want(403, "used: requests.storage=2Gi")
	g.Post(services, "{metadata: {name: s}, spec: {ports: [{name: a, port: 1}, {name: b, port: 2}]}}").Want(201)
	g.Do("PATCH", services+"/s", `{"spec":{"type":"NodePort"}}`, mergePatch).Want(403, "requested: services.nodeports=2")
	const boat = "{apiVersion: example.com/v1, kind: Boat, metadata: {generateName: b-}, spec: {oars: 2}}"
	g.Post(boats, boat).Want(201)
	g.Post(boats, boat).Want(403, "limited: count/boats.example.com=1")
}

func TestOneForbiddenDocumentStoresNone(t *testing.T) {
	g, _ := start(t)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	g.Post("/apply", binding("edit", "ClusterRole", "edit")).Want(200)
	app, first := "Authorization: Bearer "+tokenOf(g, "app", ""), configMapYAML("first", "")
	two := quotaYAML("two", "hard: {configmaps: 2}")

	g.Post("/apply", fileOf(first, two), app).Want(403, "document 2", `cannot patch resource "resourcequotas"`)
	g.Post("/apply", fileOf(first, two, configMapYAML("second", ""), configMapYAML("third", ""))).Want(403, `configmaps "third" is forbidden: exceeded quota: two`)
	g.Post("/apply", fileOf(first, securedNamespace("default", "enforce: baseline"), podWith("p", "", "hostPID: true"))).Want(403, "document 3", "violates PodSecurity")
	for _, path := range []string{configMaps + "/first", quotas + "/two", pods + "/p"} {
		g.Get(path).Want(404)
	}

	g.Post("/apply", fileOf(first, two, configMapYAML("second", ""))).Want(200)
	g.Get(quotas+"/two").Want(200, `"used":{"configmaps":"2"}`)
	g.Do("DELETE", "/apply", two).Want(200)
	g.Post("/apply", configMapYAML("third", "")).Want(200)
}
