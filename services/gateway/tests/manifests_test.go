package tests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/gateway/testbed"
)

// manifests holds other people's files and a real API server's answers. Its README has the format.
const manifests = "../../../../shared/manifests"

type recorded struct {
	File    string
	Part    int
	Status  int
	Message string
	Object  map[string]any
}

var (
	marker        = regexp.MustCompile(`(?m)^---.*$`)
	namespaceLine = regexp.MustCompile(`(?m)^( {2,4})namespace:.*$`)
	// A field path stands before the type of its error, or in quotes after "unknown field".
	fieldPath = regexp.MustCompile(`([\w.\[\]-]+): (?:Invalid value|Required value|Unsupported value|Forbidden|Duplicate value|Not found|Too long|Too many)|unknown field "([^"]+)"`)
)

func TestOtherPeoplesManifestsGetKubernetesAnswers(t *testing.T) {
	lines, err := os.ReadFile(filepath.Join(manifests, "expected.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("There is no folder shared/manifests beside the checkout.")
	}
	must(t, err)
	g, _ := start(t)
	g.Post("/api/v1/namespaces", "metadata: {name: manifests}").Want(201)
	for line := range bytes.Lines(lines) {
		var want recorded
		must(t, json.Unmarshal(line, &want))
		t.Run(fmt.Sprint(want.File, "#", want.Part), func(t *testing.T) {
			file, err := os.ReadFile(filepath.Join(manifests, want.File))
			must(t, err)
			document := namespaceLine.ReplaceAllString(marker.Split(string(file), -1)[want.Part], "${1}namespace: manifests")
			g := g.For(t)
			answer := g.Post(collectionOf(t, g, document)+"?dryRun=All&fieldValidation=Strict", document).Want(want.Status)
			if want.Object == nil {
				if got := pathsIn(testbed.Decode[metav1.Status](answer).Message); !got.Equal(pathsIn(want.Message)) {
					t.Errorf("got %s, want the fields of: %s", answer.Body, want.Message)
				}
				return
			}
			for _, difference := range differences("", withoutTheUnrecorded(testbed.Decode[map[string]any](answer)), want.Object) {
				t.Error(difference)
			}
		})
	}
}

// collectionOf finds a document's path by discovery, as a client does.
func collectionOf(t *testing.T, g *testbed.Gateway, document string) string {
	var header metav1.TypeMeta
	must(t, yaml.Unmarshal([]byte(document), &header))
	path := "/apis/" + header.APIVersion
	if header.APIVersion == "v1" {
		path = "/api/v1"
	}
	for _, resource := range testbed.Decode[metav1.APIResourceList](g.Get(path)).APIResources {
		if resource.Kind == header.Kind && resource.Namespaced {
			return path + "/namespaces/manifests/" + resource.Name
		} else if resource.Kind == header.Kind {
			return path + "/" + resource.Name
		}
	}
	return path + "/" + strings.ToLower(header.Kind) + "s"
}

func pathsIn(message string) sets.Set[string] {
	paths := sets.New[string]()
	for _, match := range fieldPath.FindAllStringSubmatch(message, -1) {
		paths.Insert(strings.TrimPrefix(match[1], "[") + match[2])
	}
	return paths
}

func withoutTheUnrecorded(object map[string]any) map[string]any {
	for _, name := range []string{"uid", "creationTimestamp", "resourceVersion", "managedFields"} {
		unstructured.RemoveNestedField(object, "metadata", name)
	}
	switch object["kind"] {
	case "PersistentVolumeClaim":
		unstructured.RemoveNestedField(object, "spec", "storageClassName")
	case "Ingress":
		unstructured.RemoveNestedField(object, "spec", "ingressClassName")
	case "CustomResourceDefinition":
		for _, version := range object["spec"].(map[string]any)["versions"].([]any) {
			delete(version.(map[string]any), "schema")
		}
	}
	return object
}

// differences compares JSON values. In want, * stands for any value, or for the end of a name.
func differences(path string, got, want any) (found []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range sets.List(sets.New(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))...)) {
				found = append(found, differences(path+"."+key, got[key], want[key])...)
			}
			return found
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				found = append(found, differences(fmt.Sprintf("%s[%d]", path, i), got[i], want[i])...)
			}
			return found
		}
	default:
		text, _ := want.(string)
		if prefix, open := strings.CutSuffix(text, "*"); got == want || open && got != nil && strings.HasPrefix(fmt.Sprint(got), prefix) {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %v, want %v", path, got, want)}
}
