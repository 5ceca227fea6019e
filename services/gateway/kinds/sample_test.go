package kinds

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// samples returns the valid objects in testdata as JSON, each under KIND/NAME.
func samples(t *testing.T) map[string][]byte {
	t.Helper()
	files, err := os.ReadDir("testdata")
	must(t, err)
	all := map[string][]byte{}
	for _, file := range files {
		text, err := os.ReadFile(path.Join("testdata", file.Name()))
		must(t, err)
		for _, document := range strings.Split("\n"+string(text), "\n---\n")[1:] {
			encoded, err := yaml.YAMLToJSON([]byte(document))
			must(t, err)
			kind, object := decode(t, encoded)
			all[kind.Kind+"/"+object.GetName()] = encoded
		}
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode(t *testing.T, encoded []byte) (*Kind, Object) {
	t.Helper()
	var meta metav1.TypeMeta
	must(t, json.Unmarshal(encoded, &meta))
	kind := All[slices.IndexFunc(All, func(k *Kind) bool { return k.GroupVersionKind == meta.GroupVersionKind() })]
	object := kind.New()
	must(t, yaml.UnmarshalStrict(encoded, object))
	return kind, object
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	must(t, err)
	return encoded
}

func clone(object Object) Object { return object.DeepCopyObject().(Object) }

// edited applies edits such as "spec/replicas=2; spec/paused=", where no value removes the field.
func edited(t *testing.T, encoded []byte, edits string) []byte {
	t.Helper()
	for edit := range strings.SplitSeq(edits, "; ") {
		at, value, found := strings.Cut(edit, "=")
		if !found {
			continue
		}
		step := fmt.Sprintf(`[{op: remove, path: "/%s"}]`, at)
		if value != "" {
			step = fmt.Sprintf(`[{op: add, path: "/%s", value: %s}]`, at, value)
		}
		text, err := yaml.YAMLToJSON([]byte(step))
		must(t, err)
		patch, err := jsonpatch.DecodePatch(text)
		must(t, err)
		encoded, err = patch.Apply(encoded)
		must(t, err)
	}
	return encoded
}

// write takes an object through the steps of the pipeline, and returns its faults as PATH:TYPE.
func write(kind *Kind, object, old Object, subresource string) string {
	if kind.Namespaced {
		object.SetNamespace("default")
	}
	object.SetUID("u0")
	if old != nil {
		old = clone(old)
	}
	kind.Default(object)
	kind.Prepare(object, old, subresource)
	faults := sets.New[string]()
	for _, fault := range kind.Validate(object, old, subresource) {
		faults.Insert(fault.Field + ":" + strings.TrimPrefix(string(fault.Type), "FieldValue"))
	}
	return strings.Join(sets.List(faults), " ")
}

// stored creates a sample, and then writes its status if it has one.
func stored(t *testing.T, sample []byte) (*Kind, Object) {
	t.Helper()
	kind, object := decode(t, sample)
	if faults := write(kind, object, nil, ""); faults != "" {
		t.Fatalf("creating the sample: %s", faults)
	}
	object.SetResourceVersion("1")
	var parts struct{ Status json.RawMessage }
	if must(t, json.Unmarshal(sample, &parts)); parts.Status == nil {
		return kind, object
	}
	_, reported := decode(t, edited(t, encode(t, object), "status="+string(parts.Status)))
	if faults := write(kind, reported, object, "status"); faults != "" {
		t.Fatalf("writing the sample's status: %s", faults)
	}
	return kind, reported
}

// The writes that are not to a subresource.
const (
	create = "create"
	update = ""
)

// change is an edit of a sample, and the faults that the write should be refused for.
type change struct{ sample, write, edits, faults string }

func (c change) apply(t *testing.T, all map[string][]byte) (object Object, faults string) {
	t.Helper()
	if c.write == create {
		kind, object := decode(t, edited(t, all[c.sample], c.edits))
		return object, write(kind, object, nil, "")
	}
	kind, old := stored(t, all[c.sample])
	_, object = decode(t, edited(t, encode(t, old), c.edits))
	return object, write(kind, object, old, c.write)
}

func checkChanges(t *testing.T, changes []change) {
	t.Helper()
	all := samples(t)
	for _, c := range changes {
		t.Run(c.sample+" "+c.write+" "+c.edits, func(t *testing.T) {
			if _, faults := c.apply(t, all); faults != c.faults {
				t.Errorf("got faults %q, want %q", faults, c.faults)
			}
		})
	}
}
