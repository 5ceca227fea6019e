package tests

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

type (
	asked    = *admissionv1.AdmissionRequest
	answered = admissionv1.AdmissionResponse
)

// admitter is a webhook's server, which keeps what it is asked.
type admitter struct {
	*httptest.Server
	mu    sync.Mutex
	heard []asked
}

func startAdmitter(t *testing.T, answer func(asked) answered) *admitter {
	a := &admitter{}
	a.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		a.mu.Lock()
		a.heard = append(a.heard, review.Request)
		a.mu.Unlock()
		response := answer(review.Request)
		if response.UID == "" {
			response.UID = review.Request.UID
		}
		// A gateway that has stopped waiting does not read it.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response})
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *admitter) take() (heard []asked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	heard, a.heard = a.heard, nil
	return heard
}

// configuration is of the sort Mutating or Validating. more has further fields of its one webhook.
func (a *admitter) configuration(sort, name, rule, more string) string {
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw}))
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s}, webhooks: [{name: %[2]s.example.com,
		admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s}, rules: [{%s}], %s}]}`, sort, name, a.URL, authority, rule, more)
}

const everyRequest = `operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"]`

func onCreating(resource string) string {
	return `operations: [CREATE], apiGroups: ["*"], apiVersions: ["*"], resources: [` + resource + "]"
}

func allowing(asked) answered { return answered{Allowed: true} }

func patching(patch string) answered {
	return answered{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
}

func TestAWebhookSeesEveryOperation(t *testing.T) {
	g, _ := start(t)
	hook := startAdmitter(t, allowing)
	g.Post("/apply", fileOf(web, podWith("p", "", ""), configMapYAML("a", ""), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}",
		hook.configuration("Validating", "all", everyRequest, ""))).Want(200)
	g.Post(configMaps+"?dryRun=All", "metadata: {name: b}").Want(201)
	g.Do("PATCH", deployments+"/web/scale", `{"spec":{"replicas":3}}`, mergePatch).Want(200)
	g.Do("PATCH", pods+"/p/status", `{"status":{"message":"a"}}`, mergePatch).Want(200)
	g.Post(pods+"/p/exec?command=ls&stdout=1", "")
	g.Get(pods + "/p/proxy/metrics")
	g.Post(pods+"/p/binding", "{metadata: {name: p}, target: {name: one}}").Want(201)
	g.Post(pods+"/p/eviction", "metadata: {name: p}").Want(201)
	tokenOf(g, "app", "")
	g.Do("DELETE", deployments+"/web?gracePeriodSeconds=7", "").Want(200)
	g.Do("DELETE", configMaps, "").Want(200)

	want := [][]string{
		{"CREATE configmaps/ ConfigMap b", `"dryRun":true`, `"oldObject":null`, `"kind":"CreateOptions"`, `"username":"admin"`},
		{"UPDATE deployments/scale Scale web", `"replicas":3`, `"oldObject":{"kind":"Scale"`},
		{"UPDATE pods/status Pod p", `"message":"a"`},
		{"CONNECT pods/exec PodExecOptions p", `"object":{"kind":"PodExecOptions"`, `"command":["ls"]`},
		{"CONNECT pods/proxy PodProxyOptions p", `"path":"/metrics"`},
		{"CREATE pods/binding Binding p"},
		{"CREATE pods/eviction Eviction p"},
		{"CREATE serviceaccounts/token TokenRequest app"},
		{"DELETE deployments/ Deployment web", `"object":null`, `"oldObject":{"kind":"Deployment"`, `"gracePeriodSeconds":7`},
		{"DELETE configmaps/ ConfigMap a"},
	}
	heard := hook.take()
	if len(heard) != len(want) {
		t.Errorf("the webhook was asked %d times, want %d", len(heard), len(want))
	}
	for i, r := range heard[:min(len(heard), len(want))] {
		whole, err := json.Marshal(r)
		must(t, err)
		got := fmt.Sprintf("%s %s/%s %s %s %s", r.Operation, r.Resource.Resource, r.SubResource, r.Kind.Kind, r.Name, whole)
		if slices.ContainsFunc(want[i], func(text string) bool { return !strings.Contains(got, text) }) {
			t.Errorf("want %q in %s", want[i], got)
		}
	}
}

func TestAWebhookRefusesWhatItSelects(t *testing.T) {
	g, ctx := start(t)
	hook := startAdmitter(t, func(asked) answered {
		return answered{Result: &metav1.Status{Code: 409, Message: "not today"}, Warnings: []string{"try tomorrow"}}
	})
	g.Post("/apply", hook.configuration("Validating", "picky", everyRequest, `objectSelector: {matchExpressions: [{key: free, operator: DoesNotExist}]},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}},
		matchConditions: [{name: named, expression: "request.name != 'spared' && authorizer.path('/healthz').check('get').allowed()"}]`)).Want(200)
	wantWarned(t, g.Post(configMaps, "metadata: {name: a}").Want(409, `admission webhook "picky.example.com" denied the request: not today`), "try tomorrow")
	g.Post(configMaps, "metadata: {name: spared}").Want(201)
	g.Post("/api/v1/namespaces/kube-public/configmaps", "metadata: {name: a}").Want(201)
	g.Post(configMaps, "metadata: {name: a, labels: {free: very}}").Want(201)
	g.Do("PATCH", configMaps+"/a", `{"metadata":{"labels":null}}`, mergePatch).Want(409)

	controller, free := g.Dial(pki.Controller), configMap("free", map[string]string{"free": "very"})
	if _, err := controller.Do(ctx, client.Create(configMap("owned", nil))); !strings.Contains(fmt.Sprint(err), "not today") {
		t.Errorf("a controller's write got %v", err)
	}
	_, err := controller.Do(ctx, client.Create(free), client.Record(client.Event{About: podOn("", "p"), Reason: "Made", Message: "made it"}))
	must(t, err)
	g.Get("/api/v1/namespaces/default/events").Want(200, `"items":[]`)

	g.StartGateway().Do("DELETE", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/picky", "").Want(200)
	g.Post(configMaps, "metadata: {name: b}").Want(201)
}

func TestMutatorsAreInvokedAgainAfterALaterChange(t *testing.T) {
	g, _ := start(t)
	counter := startAdmitter(t, func(r asked) answered {
		return patching(fmt.Sprintf(`[{"op":"add","path":"/metadata/labels","value":{"containers":"%d"}}]`, strings.Count(string(r.Object.Raw), `"image":`)))
	})
	sidecar := startAdmitter(t, func(asked) answered {
		return patching(`[{"op":"add","path":"/spec/containers/-","value":{"name":"side","image":"side:1","unknown":1}}]`)
	})
	g.Post("/apply", fileOf(counter.configuration("Mutating", "a", onCreating("pods"), "reinvocationPolicy: IfNeeded"),
		sidecar.configuration("Mutating", "b", onCreating("pods"), ""))).Want(200)
	pod := testbed.Decode[corev1.Pod](g.Post(pods, podWith("p", "", "")).Want(201, `"containers":"2"`))
	if side := pod.Spec.Containers[1]; len(pod.Spec.Containers) != 2 || side.ImagePullPolicy != corev1.PullIfNotPresent || len(side.VolumeMounts) != 1 {
		t.Errorf("want one sidecar with its defaults and the token, got %v", pod.Spec.Containers)
	}
}

func TestAWebhookSeesTheVersionThatItAskedFor(t *testing.T) {
	g, _ := start(t)
	hook := startAdmitter(t, func(asked) answered {
		return patching(`[{"op":"replace","path":"/spec/targetCPUUtilizationPercentage","value":33}]`)
	})
	const path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers?dryRun=All"
	const scaler = "{metadata: {name: h}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	const rule = "operations: [CREATE], apiGroups: [autoscaling], apiVersions: [v1], resources: [horizontalpodautoscalers]"
	g.Post("/apply", hook.configuration("Mutating", "old", rule, "")).Want(200)
	g.Post(path, scaler).Want(201, `"averageUtilization":33`)
	if r := hook.take()[0]; r.Kind.Version != "v1" || r.RequestKind.Version != "v2" {
		t.Errorf("it saw %v for %v", r.Kind, r.RequestKind)
	}
	g.Post("/apply", hook.configuration("Mutating", "old", rule, "matchPolicy: Exact")).Want(200)
	g.Post(path, scaler).Want(201, `"averageUtilization":80`)
}

func TestTheFailurePolicyHoldsAndTheErrorNamesTheWebhook(t *testing.T) {
	g, _ := start(t)
	released := make(chan struct{})
	defer close(released)
	down := startAdmitter(t, allowing)
	down.Close()
	for cause, hook := range map[string]*admitter{
		"connection refused":    down,
		"deadline exceeded":     startAdmitter(t, func(asked) answered { <-released; return answered{} }),
		"expected response.uid": startAdmitter(t, func(asked) answered { return answered{UID: "another", Allowed: true} }),
	} {
		timeout := map[bool]string{true: "timeoutSeconds: 1, "}[cause == "deadline exceeded"]
		g.Post("/apply", hook.configuration("Mutating", "broken", everyRequest, timeout)).Want(200)
		g.Post(configMaps, "metadata: {generateName: a}").Want(500, `failed calling webhook "broken.example.com"`, cause)
		g.Post("/apply", hook.configuration("Mutating", "broken", everyRequest, timeout+"failurePolicy: Ignore")).Want(200)
		g.Post(configMaps, "metadata: {generateName: a}").Want(201)
	}
	mover := startAdmitter(t, func(asked) answered {
		return patching(`[{"op":"add","path":"/metadata/namespace","value":"kube-system"}]`)
	})
	g.Post("/apply", mover.configuration("Mutating", "broken", everyRequest, "failurePolicy: Ignore")).Want(200)
	g.Post(configMaps, "metadata: {name: a}").Want(500, "broken.example.com", "may not move the object")
}

func TestAWebhookThatWritesToTheAPIIsAskedOnce(t *testing.T) {
	g, ctx := start(t)
	api := g.Clients().CoreV1()
	hook := startAdmitter(t, func(r asked) answered {
		// The pod's transaction relies on its namespace, and is charged to the same quota.
		_, patchErr := api.Namespaces().Patch(ctx, "default", types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{"last":%q}}}`, r.UID), metav1.PatchOptions{})
		_, err := api.ConfigMaps("default").Create(ctx, configMap(string(r.UID), nil), metav1.CreateOptions{})
		return answered{Allowed: patchErr == nil && err == nil}
	})
	g.Post("/apply", fileOf(quotaYAML("q", "hard: {pods: 1, configmaps: 2}"),
		hook.configuration("Mutating", "m", onCreating("pods"), ""), hook.configuration("Validating", "v", onCreating("pods"), ""))).Want(200)
	pod := testbed.Decode[corev1.Pod](g.Post(pods, "{metadata: {generateName: p-}, spec: {containers: [{name: c, image: i}]}}").Want(201))
	if heard := hook.take(); len(heard) != 2 || heard[1].Name != pod.Name || !strings.Contains(string(heard[1].Object.Raw), string(pod.UID)) {
		t.Errorf("for %s, the webhooks heard %v", pod.Name, heard)
	}
}
