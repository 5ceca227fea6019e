package discovery

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/util/proto/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"wherry.dev/wherry/services/gateway/kinds"
)

const deploymentModel = "io.k8s.api.apps.v1.Deployment"

func appsV3(t *testing.T) *spec3.OpenAPI {
	return must(openapi3.NewRoot(client(t).OpenAPIV3()).GVSpec(appsv1.SchemeGroupVersion))
}

func TestPatchOperationsSayWhatKubectlLooksFor(t *testing.T) {
	patch := appsV3(t).Paths.Paths["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"].Patch
	if got := fmt.Sprint(patch.Extensions[kindExtension]); got != "map[group:apps kind:Deployment version:v1]" {
		t.Errorf("kind = %s", got)
	}
	if !slices.ContainsFunc(patch.Parameters, func(p *spec3.Parameter) bool { return p.Name == "fieldValidation" && p.In == "query" }) {
		t.Error("no fieldValidation parameter")
	}
	if patch.RequestBody.Content["application/strategic-merge-patch+json"] == nil {
		t.Error("no strategic merge patch")
	}
}

func TestSchemasDescribeFields(t *testing.T) {
	models := appsV3(t).Components.Schemas
	container := models["io.k8s.api.core.v1.Container"]
	ports := container.Properties["ports"]
	for _, c := range [][2]any{
		{ports.Extensions["x-kubernetes-list-map-keys"], "[containerPort protocol]"},
		{container.Properties["args"].Extensions["x-kubernetes-list-type"], "atomic"},
		{container.Required, "[name]"},
		{models["io.k8s.api.core.v1.ContainerPort"].Properties["protocol"].Default, "TCP"},
		{models["io.k8s.api.core.v1.PodSpec"].Properties["nodeSelector"].Extensions["x-kubernetes-map-type"], "atomic"},
		{models["io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector"].Extensions["x-kubernetes-map-type"], "atomic"},
		{len(models["io.k8s.apimachinery.pkg.util.intstr.IntOrString"].OneOf), "2"},
		{strings.HasPrefix(ports.Description, "List of ports"), "true"},
		{models["io.k8s.api.core.v1.Volume"].Properties["emptyDir"].Description != "", "true"},
	} {
		if got := fmt.Sprint(c[0]); got != c[1] {
			t.Errorf("got %s, want %s", got, c[1])
		}
	}
}

func TestAPatchFromTheSchemaIsThePatchFromTheGoType(t *testing.T) {
	deployment := func(strategy, containers string) []byte {
		return fmt.Appendf(nil, `{"spec":{"strategy":%s,"template":{"spec":{"containers":[%s]}}}}`, strategy, containers)
	}
	applied := deployment(`{"type":"RollingUpdate"}`, `{"name":"a","image":"1","env":[{"name":"X"},{"name":"Y"}]}`)
	wanted := deployment(`{"type":"Recreate"}`, `{"name":"a","image":"2","env":[{"name":"Y"}]}`)
	live := deployment(`{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1}}`, `{"name":"a","image":"1","env":[{"name":"X"},{"name":"Y"}]},{"name":"injected"}`)
	want := must(strategicpatch.CreateThreeWayMergePatch(applied, wanted, live, must(strategicpatch.NewPatchMetaFromStruct(&appsv1.Deployment{})), true))

	v3 := appsV3(t).Components.Schemas
	v2 := must(proto.NewOpenAPIData(must(client(t).OpenAPISchema())))
	for name, meta := range map[string]strategicpatch.LookupPatchMeta{
		"v2": strategicpatch.NewPatchMetaFromOpenAPI(v2.LookupModel(deploymentModel)),
		"v3": strategicpatch.PatchMetaFromOpenAPIV3{SchemaList: v3, Schema: v3[deploymentModel]},
	} {
		if got := must(strategicpatch.CreateThreeWayMergePatch(applied, wanted, live, meta, true)); string(got) != string(want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestVersion2ValidatesAsKubectlDoes(t *testing.T) {
	pod := must(proto.NewOpenAPIData(must(client(t).OpenAPISchema()))).LookupModel("io.k8s.api.core.v1.Pod")
	for container, fault := range map[string]string{
		`{"name":"a","resources":{"limits":{"cpu":1}},"readinessProbe":{"grpc":{"port":1}},"livenessProbe":{"tcpSocket":{"port":80}}}`: "[]",
		`{"name":"a","imagee":"x"}`: `unknown field "imagee"`,
		`{"image":"x"}`:             `missing required field "name"`,
	} {
		var object map[string]any
		if err := json.Unmarshal([]byte(`{"kind":"Pod","metadata":{"creationTimestamp":null},"spec":{"containers":[`+container+`]}}`), &object); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(validation.ValidateModel(object, pod, "Pod")); !strings.Contains(got, fault) {
			t.Errorf("%s: got %s, want %s", container, got, fault)
		}
	}
}

func TestEveryStableKindCanBeDescribed(t *testing.T) {
	var all []*kinds.Kind
	for gvk := range scheme.Scheme.AllKnownTypes() {
		_, isObject := must(scheme.Scheme.New(gvk)).(kinds.Object)
		if isObject && len(gvk.Version) == len("v1") && scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
			all = append(all, kind(gvk.GroupVersion().String(), gvk.Kind))
		}
	}
	c := New(all)
	for path, accept := range map[string]string{"/openapi/v2": "v2@v1.0+protobuf", "/openapi/v3/api/v1": "v3.v1.0+protobuf"} {
		if w := request(c, http.MethodGet, path, http.Header{"Accept": {"application/com.github.proto-openapi.spec." + accept}}); w.Code != http.StatusOK {
			t.Errorf("%s: %d %s", path, w.Code, w.Body)
		}
	}
}

type givenSchema struct {
	kinds.Custom
	schema *spec.Schema
}

func (g givenSchema) OpenAPI(bool) *spec.Schema { return g.schema }

func TestAKindThatTakesAnyFieldIsAPlainObjectInVersion2(t *testing.T) {
	for v3, want := range map[bool]string{false: "[object] 0 false", true: "[] 3 true"} {
		open := new(spec.Schema)
		open.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		_, got := CustomSchema(&kinds.Kind{Custom: givenSchema{schema: open}}, v3)
		if got := fmt.Sprint(got.Type, len(got.Properties), isOpen(got)); got != want {
			t.Errorf("in version 3 (%t): got %s, want %s", v3, got, want)
		}
	}
}
