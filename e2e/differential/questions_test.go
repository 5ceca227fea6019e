package differential

import (
	"strings"
	"testing"
)

// TestQuestions mutates each field of the kinds that are sent and answered, and never stored.
func TestQuestions(t *testing.T) {
	eachSample(t, func(r *resource) bool { return strings.HasSuffix(r.Kind, "Review") }, func(s *subject) {
		if s.Namespaced {
			s.sample = edited(s.sample, set(strings.Split(s.collection, "/")[5], "spec", "resourceAttributes", "namespace"))
		}
		s.mutateQuestion(s.root, post(s.collection, s.sample).by("asker").with("Impersonate-Group: system:masters"))
	})
}

// TestSubresourceBodies does the same for the bodies that only a subresource takes.
func TestSubresourceBodies(t *testing.T) {
	body := func(apiVersion, kind string, edits ...edit) object {
		return edited(object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": "a"}}, edits...)
	}
	binding := body("v1", "Binding", set(object{"kind": "Node", "name": "a"}, "target"))
	for below, sent := range map[string]object{
		"bindings":                       binding,
		"pods/a/binding":                 binding,
		"pods/a/eviction":                body("policy/v1", "Eviction", set(object{"gracePeriodSeconds": 1.}, "deleteOptions")),
		"serviceaccounts/a/token":        body("authentication.k8s.io/v1", "TokenRequest", set(object{"audiences": list{"a"}, "expirationSeconds": 600., "boundObjectRef": object{"apiVersion": "v1", "kind": "Pod", "name": "a"}}, "spec")),
		"replicationcontrollers/a/scale": body("autoscaling/v1", "Scale", set(object{"replicas": 2.}, "spec")),
	} {
		if kind := dig[string](sent, "kind"); chosen(kind) {
			t.Run(below, func(t *testing.T) {
				t.Parallel()
				trial := newTrial(t, kind)
				home := "/api/v1/namespaces/" + trial.namespace(nil) + "/"
				template := object{"metadata": object{"name": "a", "labels": object{"a": "a"}}, "spec": object{"serviceAccountName": "a", "containers": list{object{"name": "a", "image": "a"}}}}
				trial.prepare(post(home+"serviceaccounts", body("v1", "ServiceAccount")))
				trial.prepare(post(home+"pods", template))
				trial.prepare(post(home+"replicationcontrollers", body("v1", "ReplicationController", set(template, "spec", "template"))))
				r := post(home+below+dryRun, sent)
				if kind == "Scale" {
					r = put(r.path, sent)
				}
				trial.mutateQuestion("/api/v1", r)
			})
		}
	}
}

func (t *trial) mutateQuestion(root string, r request) {
	base := dig[object](r.body)
	t.require("asking as the sample does", t.ask("ask", r))
	for _, e := range t.mutationsAt(root, base) {
		r.body = edited(base, e)
		t.ask("ask "+e.String(), r)
	}
}
