// Package history keeps a ControllerRevision for each template that a StatefulSet or a DaemonSet
// has had, in the form that `kubectl rollout history` and `undo` read.
package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Subject is a workload that has revisions.
type Subject struct {
	Owner    cache.Object
	Source   events.Source
	Selector labels.Selector
	Template *corev1.PodTemplateSpec
	// HashLabel is the label under which a revision has its hash.
	HashLabel string
	// Collisions goes into the hash, and Collided is the write that raises it.
	Collisions int32
	Collided   func() client.Write
}

// History is a workload's revisions, from the earliest. The last has its template.
type History []*appsv1.ControllerRevision

// Of returns a workload's history or, if that is not up to date, nil and the plan that makes it so.
func Of(s *cache.State, subject Subject) (h History, plan reconcile.Plan) {
	h, claims := ownership.Claim(s, cache.ControllerRevisions, subject.Owner, subject.Selector)
	if claims != nil {
		plan.Do(claims...)
		return nil, plan
	}
	slices.SortStableFunc(h, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	patch := patchTo(subject.Template)
	revision := h.matching(subject.Template, patch)
	if revision != nil && revision == h.Latest() {
		return h, plan
	}

	write := client.Update
	if revision = revision.DeepCopy(); revision == nil {
		write, revision = client.Create, subject.newRevision(patch)
		if s.Get(cache.RefOf(revision)) != nil {
			plan.Do(subject.Collided())
			return nil, plan
		}
	}
	if revision.Revision = 1; len(h) > 0 {
		revision.Revision += h.Latest().Revision
	}
	plan.Steps = []reconcile.Step{{Writes: []client.Write{write(revision)}, Refused: func(refusal error) []client.Write {
		return []client.Write{subject.Source.Warning(subject.Owner, "FailedCreate", "Error recording revision %s: %v", revision.Name, refusal)}
	}}}
	return nil, plan
}

// Latest returns the revision that has the workload's template.
func (h History) Latest() *appsv1.ControllerRevision { return h[len(h)-1] }

// Named returns nil if there is no such revision.
func (h History) Named(name string) *appsv1.ControllerRevision {
	if i := slices.IndexFunc(h, func(r *appsv1.ControllerRevision) bool { return r.Name == name }); i >= 0 {
		return h[i]
	}
	return nil
}

// Trim deletes the earliest revisions that are not in use, until limit of them are left.
func (h History) Trim(plan *reconcile.Plan, limit int32, inUse func(*appsv1.ControllerRevision) bool) {
	if limit < 0 || len(h)-1 <= int(limit) {
		return
	}
	idle := slices.DeleteFunc(slices.Clone(h[:len(h)-1]), func(r *appsv1.ControllerRevision) bool { return r.DeletionTimestamp != nil || inUse(r) })
	for _, revision := range idle[:max(0, len(idle)-int(limit))] {
		plan.Do(ownership.Delete(revision))
	}
}

// matching goes by the template and not by its hash, so a release of the API types that encodes
// differently starts no rollout.
func (h History) matching(template *corev1.PodTemplateSpec, patch []byte) *appsv1.ControllerRevision {
	for _, revision := range slices.Backward(h) {
		if bytes.Equal(revision.Data.Raw, patch) || equality.Semantic.DeepEqual(TemplateOf(revision), template) {
			return revision
		}
	}
	return nil
}

func (subject Subject) newRevision(patch []byte) *appsv1.ControllerRevision {
	sum := fnv.New32a()
	_, _ = fmt.Fprint(sum, string(patch), subject.Collisions)
	owner, hash := subject.Owner, rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
	prefix := owner.GetName()[:min(len(owner.GetName()), validation.DNS1123SubdomainMaxLength-len(hash)-1)]
	// `kubectl rollout history` reads the change's cause here.
	annotations := maps.Clone(owner.GetAnnotations())
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: patch}, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: strings.TrimRight(prefix, ".") + "-" + hash,
		Labels: labels.Merge(subject.Template.Labels, labels.Set{subject.HashLabel: hash}), Annotations: annotations,
		OwnerReferences: []metav1.OwnerReference{ownership.Reference(owner)},
	}}
}

// patchTo returns the strategic merge patch that gives a workload this template. Its keys are
// sorted, because kubectl compares it with its own byte by byte.
func patchTo(template *corev1.PodTemplateSpec) []byte {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template) // API types always encode.
	fields["$patch"] = "replace"
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
	return patch
}

// TemplateOf returns nil for a revision that somebody has written without a template.
func TemplateOf(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	var patch struct {
		Spec struct {
			Template *corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	if json.Unmarshal(revision.Data.Raw, &patch) != nil {
		return nil
	}
	return patch.Spec.Template
}
