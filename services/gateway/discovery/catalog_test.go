package discovery

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/gateway/kinds"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kind(apiVersion, name string, subresources ...string) *kinds.Kind {
	gvk := schema.FromAPIVersionAndKind(apiVersion, name)
	return &kinds.Kind{
		GroupVersionKind: gvk, Plural: strings.ToLower(name) + "s", Namespaced: name != "Namespace", Subresources: subresources,
		New:     func() kinds.Object { return must(scheme.Scheme.New(gvk)).(kinds.Object) },
		NewList: func() runtime.Object { return must(scheme.Scheme.New(gvk.GroupVersion().WithKind(name + "List"))) },
	}
}

func catalog() *Catalog {
	deployment := kind("apps/v1", "Deployment", "status", "scale")
	deployment.ShortNames, deployment.Categories = []string{"deploy"}, []string{"all"}
	return New([]*kinds.Kind{
		kind("v1", "Pod", "status", "log", "exec", "binding"), kind("v1", "Namespace", "status", "finalize"), kind("v1", "Service"), kind("v1", "Secret"),
		deployment, kind("autoscaling/v1", "HorizontalPodAutoscaler"), kind("autoscaling/v2", "HorizontalPodAutoscaler"),
	})
}

func client(t *testing.T) *clientdiscovery.DiscoveryClient {
	server := httptest.NewServer(catalog())
	t.Cleanup(server.Close)
	return must(clientdiscovery.NewDiscoveryClientForConfig(&rest.Config{Host: server.URL}))
}

func TestVersion(t *testing.T) {
	if got := must(client(t).ServerVersion()); got.GitVersion != "v1.37.2+wherry" || got.Minor != "37" {
		t.Errorf("version = %#v", got)
	}
}

func TestBothFormsOfDiscoveryListTheResources(t *testing.T) {
	for _, legacy := range []bool{false, true} {
		c := client(t)
		c.UseLegacyDiscovery = legacy
		if _, inOne, _, err := c.GroupsAndMaybeResources(); err != nil || (inOne == nil) != legacy {
			t.Fatalf("legacy=%v: the answer has the other form, or failed: %v", legacy, err)
		}
		groups, lists, err := c.ServerGroupsAndResources()
		if err != nil {
			t.Fatal(err)
		}
		var preferred []string
		for _, g := range groups {
			preferred = append(preferred, g.PreferredVersion.GroupVersion)
		}
		if want := []string{"v1", "apps/v1", "autoscaling/v2"}; !slices.Equal(preferred, want) {
			t.Errorf("legacy=%v: preferred versions = %v, want %v", legacy, preferred, want)
		}
		found := map[string]metav1.APIResource{}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				found[resource.Name] = resource
			}
		}
		d, scale, ns := found["deployments"], found["deployments/scale"], found["namespaces"]
		if !d.Namespaced || d.SingularName != "deployment" || !slices.Contains(d.Verbs, "deletecollection") ||
			!reflect.DeepEqual([][]string{d.ShortNames, d.Categories}, [][]string{{"deploy"}, {"all"}}) {
			t.Errorf("legacy=%v: deployments = %v", legacy, d)
		}
		if scale.Group != "autoscaling" || scale.Version != "v1" || scale.Kind != "Scale" {
			t.Errorf("legacy=%v: deployments/scale = %v", legacy, scale)
		}
		if ns.Kind != "Namespace" || ns.Namespaced || slices.Contains(ns.Verbs, "deletecollection") || found["pods/exec"].Kind != "PodExecOptions" {
			t.Errorf("legacy=%v: namespaces = %v, pods/exec = %v", legacy, ns, found["pods/exec"])
		}
	}
}

func request(c *Catalog, method, path string, header http.Header) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header = header
	c.ServeHTTP(w, r)
	return w
}

func TestAnETagHoldsUntilTheKindsChange(t *testing.T) {
	for _, path := range []string{"/apis", "/apis/apps/v1/", "/openapi/v2", "/openapi/v3", "/openapi/v3/apis/apps/v1"} {
		known := http.Header{"If-None-Match": {request(catalog(), http.MethodGet, path, nil).Header().Get("ETag")}}
		if code := request(catalog(), http.MethodGet, path, known).Code; code != http.StatusNotModified {
			t.Errorf("%s with the same kinds: %d", path, code)
		}
		if code := request(New([]*kinds.Kind{kind("apps/v1", "ReplicaSet")}), http.MethodGet, path, known).Code; code != http.StatusOK {
			t.Errorf("%s with other kinds: %d", path, code)
		}
	}
}

func TestRefusalsAreStatuses(t *testing.T) {
	for code, w := range map[int]*httptest.ResponseRecorder{
		http.StatusNotFound:         request(catalog(), http.MethodGet, "/apis/apps/v2", nil),
		http.StatusMethodNotAllowed: request(catalog(), http.MethodPost, "/apis", nil),
		http.StatusNotAcceptable:    request(catalog(), http.MethodGet, "/apis", http.Header{"Accept": {"image/png"}}),
	} {
		var status metav1.Status
		if err := json.Unmarshal(w.Body.Bytes(), &status); err != nil || w.Code != code || status.Kind != "Status" || int(status.Code) != code {
			t.Errorf("want a Status %d, got %d %s", code, w.Code, w.Body)
		}
	}
}
