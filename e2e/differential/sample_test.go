package differential

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// resource is a kind as the peer's discovery has it.
type resource struct {
	metav1.APIResource
	root         string
	subresources []string
	samples      []object
}

var resources []*resource

func (r *resource) has(subresource string) bool { return slices.Contains(r.subresources, subresource) }

func (r *resource) stored() bool { return slices.Contains(r.Verbs, "watch") }

// in returns the path of the collection in a namespace, which a kind that has none ignores.
func (r *resource) in(namespace string) string {
	if !r.Namespaced {
		return r.root + "/" + r.Name
	}
	return r.root + "/namespaces/" + namespace + "/" + r.Name
}

func (t *trial) resourceOf(o object) *resource {
	i := slices.IndexFunc(resources, func(r *resource) bool {
		return r.Kind == o["kind"] && strings.HasSuffix(r.root, "/"+dig[string](o, "apiVersion"))
	})
	if i < 0 {
		t.Fatalf("the peer does not serve %.200s", encode(o))
	}
	return resources[i]
}

// selfWriting reports whether a server writes the kind's status by itself, a moment after a change.
func (r *resource) selfWriting() bool {
	return r.Kind == "CustomResourceDefinition" || r.Kind == "APIService" || r.Kind == "FlowSchema"
}

func readObjects(patterns ...string) (objects []object, err error) {
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			for document := range strings.SplitSeq("\n"+string(text), "\n---\n") {
				var o object
				data, err := yaml.YAMLToJSON([]byte(document))
				if err != nil || json.Unmarshal(data, &o) != nil {
					return nil, fmt.Errorf("%s has a document that is not an object: %.200s", file, document)
				}
				if o != nil {
					objects = append(objects, o)
				}
			}
		}
	}
	return objects, nil
}

// discover defines the custom kinds, asks the peer what kinds there are, and gives each its samples.
func discover() error {
	if err := defineCustomKinds(); err != nil {
		return err
	}
	samples, err := readObjects("../../services/gateway/kinds/testdata/*.yaml", "testdata/samples/*.yaml")
	if err != nil {
		return err
	}
	groups, err := fetch[metav1.APIGroupList]("/apis")
	if err != nil {
		return err
	}
	roots := []string{"/api/v1"}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			roots = append(roots, "/apis/"+version.GroupVersion)
		}
	}
	for _, root := range roots {
		served, err := fetch[metav1.APIResourceList](root)
		if err != nil {
			return err
		}
		version, _ := runtimeschema.ParseGroupVersion(served.GroupVersion)
		for _, entry := range served.APIResources {
			if strings.Contains(entry.Name, "/") {
				continue
			}
			r := &resource{APIResource: entry, root: root}
			r.Group, r.Version = version.Group, version.Version
			for _, other := range served.APIResources {
				if subresource, below := strings.CutPrefix(other.Name, r.Name+"/"); below {
					r.subresources = append(r.subresources, subresource)
				}
			}
			r.samples = slices.DeleteFunc(slices.Clone(samples), func(o object) bool {
				return o["kind"] != r.Kind || o["apiVersion"] != served.GroupVersion
			})
			resources = append(resources, r)
		}
	}
	return nil
}

// subject is a trial of one valid object.
type subject struct {
	*trial
	*resource
	sample object
	name   string
	// collection is the path to which the object is posted.
	collection string
}

func (s *subject) path(name string, below ...string) string {
	return strings.TrimSuffix(strings.Join(append([]string{s.collection, name}, below...), "/"), "/")
}

// mutations returns an edit for each way to mutate each field of an object of the subject's kind.
func (s *subject) mutations(o object) []edit {
	return s.mutationsAt(s.root, o)
}

// mutationsAt is mutations for any object that is sent to a path below root.
func (t *trial) mutationsAt(root string, o object) []edit {
	all, err := schemasAt(root)
	must(t.T, err)
	kind := runtimeschema.FromAPIVersionAndKind(dig[string](o, "apiVersion"), dig[string](o, "kind"))
	own := all.of(metav1.GroupVersionKind(kind))
	if own == nil {
		t.Fatalf("the peer's OpenAPI document lacks %s", kind)
	}
	m := mutator{schemas: all, kind: kind.Kind, opened: map[*schema]bool{}}
	m.fields(nil, o, own)
	return m.edits
}

// eachSample runs a test on each sample of the kinds that it wants. Objects outside namespaces, such
// as a default class, bear on those inside, so they have come and gone before those start.
func eachSample(t *testing.T, wanted func(*resource) bool, test func(*subject)) {
	for _, scope := range []string{"cluster", "namespaced"} {
		t.Run(scope, func(t *testing.T) {
			for _, r := range resources {
				if r.Namespaced != (scope == "namespaced") || !chosen(r.Kind) || !wanted(r) {
					continue
				}
				t.Run(r.Kind+"."+r.Version, func(t *testing.T) {
					t.Parallel()
					if len(r.samples) == 0 {
						t.Fatalf("%s in %s has no sample", r.Kind, r.root)
					}
					for _, sample := range r.samples {
						t.Run(dig[string](sample, "metadata", "name"), func(t *testing.T) { test(newSubject(t, r, sample)) })
					}
				})
			}
		})
	}
}

func newSubject(t *testing.T, r *resource, sample object) *subject {
	s := &subject{trial: newTrial(t, r.Kind), resource: r, sample: sample, name: dig[string](sample, "metadata", "name")}
	s.collection = r.in("")
	if r.Namespaced {
		namespace := s.namespace(nil)
		s.collection = r.in(namespace)
		// An Event has to be in the namespace of what it is about.
		for _, about := range []string{"involvedObject", "regarding"} {
			if sample[about] != nil {
				s.sample = edited(sample, set(namespace, about, "namespace"))
			}
		}
	}
	return s
}
