package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// scene is a document in testdata/admission. NAMESPACE in it stands for a new namespace.
type scene struct {
	Name string
	// Labels are the namespace's.
	Labels object
	// Given are stored in order, each with its status.
	Given []object
	Tried []attempt
}

// attempt is a dry run of a create or, with Patch, of a merge patch to one of the given objects.
type attempt struct {
	Object, Patch object
	Subresource   string
	Verbatim      bool
	// Until matches "CODE WARNINGS BODY" once the scene is in effect: the peer admits by caches that lag.
	Until string
	// Mutated matches the paths of the fields to mutate.
	Mutated string
}

// TestAdmission compares what the rules that depend on other objects make of a write.
func TestAdmission(t *testing.T) {
	scenes, err := readObjects("testdata/admission/*.yaml")
	must(t, err)
	for _, written := range scenes {
		t.Run(dig[string](written, "name"), func(t *testing.T) {
			trial := newTrial(t, "admission")
			namespace := trial.namespace(dig[object](written, "labels"))
			decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(encode(written), "NAMESPACE", namespace)))
			decoder.DisallowUnknownFields()
			var s scene
			must(t, decoder.Decode(&s))
			trial.play(s, namespace)
		})
	}
}

func (t *trial) pathOf(o object, namespace string) string {
	return t.resourceOf(o).in(namespace) + "/" + dig[string](o, "metadata", "name")
}

func (t *trial) play(s scene, namespace string) {
	for _, o := range s.Given {
		own := t.pathOf(o, namespace)
		if r := t.resourceOf(o); !r.Namespaced {
			t.purge(own)
			defer t.purge(own)
		}
		t.prepare(post(t.resourceOf(o).in(namespace), o))
		if o["status"] != nil {
			t.prepare(patch(own+"/status", mergePatch, object{"status": o["status"]}))
		}
	}
	for i, a := range s.Tried {
		step := fmt.Sprint(s.Name, "/", cmp.Or(dig[string](a.Object, "metadata", "name"), fmt.Sprint(i)))
		r := post(t.resourceOf(a.Object).in(namespace)+dryRun, a.Object)
		if a.Patch != nil {
			r = patch(strings.TrimSuffix(t.pathOf(a.Object, namespace)+"/"+a.Subresource, "/")+dryRun, mergePatch, a.Patch)
		}
		t.await(r, func(_ side, got answer) bool {
			return regexp.MustCompile(a.Until).MatchString(fmt.Sprint(got.code, " ", got.header.Values("Warning"), " ", encode(got.body)))
		})
		t.verbatim = a.Verbatim
		t.ask(step, r)
		if a.Mutated == "" {
			continue
		}
		// A mutated object may be invalid, or earn a warning, in Wherry's own words.
		t.verbatim = false
		wanted := regexp.MustCompile(a.Mutated)
		for _, e := range slices.DeleteFunc(t.mutationsAt(t.resourceOf(a.Object).root, a.Object), func(e edit) bool { return !wanted.MatchString(e.path.String()) }) {
			r.body = edited(a.Object, e)
			t.ask(step+" "+e.String(), r)
		}
	}
}

func TestNamespaceLifecycle(t *testing.T) {
	trial := newTrial(t, "admission")
	trial.verbatim = true
	home := "/api/v1/namespaces/" + trial.namespace(nil)
	create := post(home+"/configmaps"+dryRun, `{"metadata":{"name":"a"}}`)
	trial.prepare(remove(home, nil))
	trial.await(create, func(_ side, a answer) bool { return !a.ok() })
	for step, r := range map[string]request{
		"create":         create,
		"apply":          patch(home+"/configmaps/a?fieldManager=a", applyPatch, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`),
		"update":         patch(home+"/serviceaccounts/robot"+dryRun, mergePatch, `{"metadata":{"labels":{"a":"b"}}}`),
		"delete":         remove(home+"/serviceaccounts/robot"+dryRun, nil),
		"delete again":   remove(home, nil),
		"absent":         post("/api/v1/namespaces/absent/configmaps", `{"metadata":{"name":"a"}}`),
		"delete default": remove("/api/v1/namespaces/default"+dryRun, nil),
		"delete system":  remove("/api/v1/namespaces/kube-system"+dryRun, nil),
		"delete public":  remove("/api/v1/namespaces/kube-public"+dryRun, nil),
	} {
		trial.ask("lifecycle "+step, r)
	}

	trial.verbatim = false
	trial.ask("no default account", post("/api/v1/namespaces/kube-public/pods"+dryRun, `{"metadata":{"name":"a"},"spec":{"containers":[{"name":"a","image":"a"}]}}`))
}
