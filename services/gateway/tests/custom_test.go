package tests

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"wherry.dev/wherry/services/gateway/testbed"
)

const (
	definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	boats       = "/apis/example.com/v1/namespaces/default/boats"
)

const boatDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: boats, kind: Boat, shortNames: [bt]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.oars, statusReplicasPath: .status.oars}
      additionalPrinterColumns: [{name: Oars, type: integer, jsonPath: .spec.oars}]
      selectableFields: [{jsonPath: .spec.hull}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                oars: {type: integer, default: 2, maximum: 8, description: How many oars it has.}
                hull: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: the hull is fixed}]}
                crew:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: {name: {type: string}}}
              x-kubernetes-validations: [{rule: self.oars % 2 == 0, message: oars come in pairs}]
            status: {type: object, properties: {oars: {type: integer}}}
`

func boat(name, spec string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Boat, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// await reads a watch until one event has all of some texts.
func await(t *testing.T, g *testbed.Gateway, path string, texts ...string) {
	t.Helper()
	response := g.Open("GET", path, "")
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); ; {
		var event json.RawMessage
		if err := events.Decode(&event); err != nil {
			t.Fatalf("%s ended with no event that has %q: %v", path, texts, err)
		}
		found := true
		for _, text := range texts {
			found = found && strings.Contains(string(event), text)
		}
		if found {
			return
		}
	}
}

const watching = "?watch=true&timeoutSeconds=300"

func TestACustomKindFollowsItsSchema(t *testing.T) {
	first, _ := start(t)
	g := first.StartGateway()
	first.NATS.Stop()
	first.Post(definitions, boatDefinition).Want(201, `"storedVersions":["v1"]`)

	created := g.Post(boats, boat("a", "hull: oak, sail: true")).Want(201, `"oars":2`, `"generation":1`)
	if strings.Contains(created.Body, "sail") || !strings.Contains(created.Header.Get("Warning"), "spec.sail") {
		t.Errorf("an unknown field gave %s and the headers %v", created.Body, created.Header)
	}
	g.Post(boats+"?fieldValidation=Strict", strings.Replace(boat("b", "sail: true"), "name: b", "name: b, lables: {}", 1)).Want(400, "spec.sail", "metadata.lables")
	g.Post(boats, boat("b", "oars: 10")).Want(422, `"field":"spec.oars"`)
	g.Post(boats, boat("b", "oars: 3")).Want(422, "oars come in pairs")
	g.Post(boats, boat("b", "crew: [{name: x}, {name: x}]")).Want(422, `"field":"spec.crew[1]"`)
	g.Post(boats, boat("b", "hull: ash")).Want(201)
	g.Do("PATCH", boats+"/a", `{"spec":{"hull":"ash"}}`, mergePatch).Want(422, "the hull is fixed")
	g.Do("PATCH", boats+"/a", `{}`, strategic).Want(415)
	g.Do("PUT", boats+"/a", boat("a", "hull: oak"), "Content-Type: application/yaml").Want(422, "metadata.resourceVersion")

	g.Do("PATCH", boats+"/a/status", `{"spec":{"oars":6},"status":{"oars":1}}`, mergePatch).Want(200, `"oars":2`, `"status":{"oars":1}`, `"generation":1`)
	g.Do("PATCH", boats+"/a/scale", `{"spec":{"replicas":4}}`, mergePatch).Want(200, `"spec":{"replicas":4}`, `"status":{"replicas":1}`)
	g.Get(boats+"?fieldSelector=spec.hull=oak", "Accept: application/json;as=Table;v=v1;g=meta.k8s.io").Want(200, `"rows":[{"cells":["a",4]`)
	if list := testbed.Decode[unstructured.UnstructuredList](g.Get(boats+"?fieldSelector=spec.hull=ash", "Accept: application/vnd.kubernetes.protobuf, */*").Want(200)); len(list.Items) != 1 {
		t.Errorf("the list is %v", list)
	}

	g.Do("PATCH", boats+"/a?fieldManager=x", boat("a", "crew: [{name: x}]"), applyPatch).Want(200)
	g.Do("PATCH", boats+"/a?fieldManager=y", boat("a", "crew: [{name: z}]"), applyPatch).Want(200, `"crew":[{"name":"x"},{"name":"z"}]`)
	g.Do("PATCH", boats+"/a?fieldManager=y", boat("a", "oars: 6"), applyPatch).Want(409, ".spec.oars")

	g.Get("/apis/example.com/v1").Want(200, `"shortNames":["bt"]`, "boats/scale")
	g.Get("/openapi/v3/apis/example.com/v1").Want(200, "com.example.v1.Boat", "How many oars it has.", "Standard object's metadata", "Standard list metadata")
	g.Get("/openapi/v2", "Accept: application/com.github.proto-openapi.spec.v2@v1.0+protobuf").Want(200, "com.example.v1.BoatList")
	await(t, g, definitions+watching, `"type":"Established","status":"True"`)

	// A stricter schema lets an old value stay, and refuses a new one.
	first.Do("PATCH", definitions+"/boats.example.com", `[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/oars/maximum","value":2}]`,
		"Content-Type: application/json-patch+json").Want(200)
	first.Do("PATCH", boats+"/a", `{"spec":{"crew":null}}`, mergePatch).Want(200, `"oars":4`)
	first.Do("PATCH", boats+"/a", `{"spec":{"oars":6}}`, mergePatch).Want(422, "spec.oars")
}

func TestADefinitionIsCheckedAndItsNamesAreItsOwn(t *testing.T) {
	g, _ := start(t)
	g.Post(definitions, strings.Replace(boatDefinition, "self.oars % 2 == 0", "'self.crew.all(a, self.crew.all(b, a.name == b.name))'", 1)).Want(422, "cost")
	g.Post(definitions, strings.Replace(boatDefinition, "oars: {type: integer, ", "oars: {", 1)).Want(422, "properties[oars].type")
	g.Post(definitions, boatDefinition+"    - {name: v2, served: true, schema: {}, selectableFields: [{jsonPath: .a}]}").Want(422, "spec.versions[1].schema.openAPIV3Schema")
	g.Post(definitions, boatDefinition).Want(201)
	await(t, g, definitions+watching, `"type":"Established","status":"True"`)
	g.Post("/apply?wait=1s", strings.NewReplacer("boats", "ships", "Boat", "Ship").Replace(boatDefinition)).Want(504, "ships.example.com")
	await(t, g, definitions+watching, "ShortNamesConflict")
	g.Get("/apis/example.com/v1/ships").Want(404)
	g.Do("DELETE", definitions+"/boats.example.com", "").Want(200)
	await(t, g, definitions+watching, "ships", `"type":"Established","status":"True"`)
	g.Get("/apis/example.com/v1/ships").Want(200)
}

func TestADefinitionComesAndGoesWithItsObjects(t *testing.T) {
	g, _ := start(t)
	file := strings.Replace(boat("a", ""), "name: a", "name: a, finalizers: [example.com/hold]", 1) + "---\n" + boatDefinition + "---\n" + boat("b", "oars: 4")
	g.Post("/apply", file+"---\n"+boat("c", "oars: 3")).Want(422, "document 4", "pairs")
	g.Get(definitions + "/boats.example.com").Want(404)
	const name = "customresourcedefinition.apiextensions.k8s.io/boats.example.com"
	wantLines(t, g.Post("/apply?wait=5m", file), "boat.example.com/a created", name+" created", "boat.example.com/b created")
	wantLines(t, g.Post("/apply", file), "boat.example.com/a unchanged", name+" unchanged", "boat.example.com/b unchanged")

	since := watching + "&resourceVersion=" + headOf(g)
	g.Do("DELETE", definitions+"/boats.example.com", "").Want(200, "customresourcecleanup")
	await(t, g, boats+since, `"type":"DELETED"`, `"name":"b"`)
	await(t, g, boats+since, "deletionTimestamp", `"name":"a"`)
	g.Post(boats, boat("c", "")).Want(403, "terminating")
	g.Do("PATCH", boats+"/a", `{"metadata":{"finalizers":null}}`, mergePatch).Want(200)
	await(t, g, definitions+since, `"type":"DELETED"`)
	g.Get(boats).Want(404)
	g.Post(definitions, boatDefinition).Want(201)
	g.Get(boats).Want(200, `"items":[]`)
}

// serveTLS starts a server on loopback, and returns its clientConfig as YAML.
func serveTLS(t *testing.T, handler http.HandlerFunc) (*httptest.Server, string) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server, fmt.Sprintf("{url: %q, caBundle: %s}", server.URL, base64.StdEncoding.EncodeToString(authority))
}

func TestAWebhookConvertsBetweenVersions(t *testing.T) {
	g, _ := start(t)
	converter, clientConfig := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
		}
		rename := strings.NewReplacer("example.com/v1", "example.com/v2", `"oars"`, `"sweeps"`)
		if review.Request.DesiredAPIVersion == "example.com/v1" {
			rename = strings.NewReplacer("example.com/v2", "example.com/v1", `"sweeps"`, `"oars"`)
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, object := range review.Request.Objects {
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Raw: []byte(rename.Replace(string(object.Raw)))})
		}
		if err := json.NewEncoder(w).Encode(review); err != nil {
			t.Error(err)
		}
	})
	g.Post(definitions, boatDefinition+`    - {name: v2, served: true, storage: false, deprecated: true,
       schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {sweeps: {type: integer}}}}}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: `+clientConfig+"}}").Want(201)

	const second = "/apis/example.com/v2/namespaces/default/boats"
	inSecond := strings.Replace(boat("a", "sweeps: 4"), "/v1", "/v2", 1)
	if warning := g.Do("PATCH", second+"/a?fieldManager=new", inSecond, applyPatch).Want(201, `"sweeps":4`).Header.Get("Warning"); !strings.Contains(warning, "v2 Boat is deprecated") {
		t.Errorf("the warning is %q", warning)
	}
	g.Get("/store/object?key=/registry/boats.example.com/default/a").Want(200, `"oars":4`)
	g.Do("PATCH", boats+"/a?fieldManager=old", boat("a", "oars: 6"), applyPatch).Want(409, `conflict with "new"`)
	g.Do("PATCH", boats+"/a", `{"spec":{"oars":8}}`, mergePatch).Want(200)
	await(t, g, second+watching, `"sweeps":8`)

	converter.Close()
	g.Get(second).Want(500, "conversion webhook")
	g.Get(boats + "/a").Want(200)
}
