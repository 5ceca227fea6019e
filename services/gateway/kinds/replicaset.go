package kinds

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// ReplicaSet keeps a number of identical pods running.
var ReplicaSet = define(Kind{
	GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
	Plural:           "replicasets",
	ShortNames:       []string{"rs"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Columns: columns{
		nameColumn,
		integer("Desired", "How many pods there should be."),
		integer("Current", "How many pods there are."),
		integer("Ready", "How many of them are ready."),
		ageColumn, containersColumn, imagesColumn, selectorColumn,
	},
}, rules[appsv1.ReplicaSet]{
	list: &appsv1.ReplicaSetList{},
	defaults: func(r *appsv1.ReplicaSet) {
		r.Spec.Replicas = cmp.Or(r.Spec.Replicas, new(int32(1)))
		podspec.Default(&r.Spec.Template.Spec)
	},
	prepare: func(r, old *appsv1.ReplicaSet) {
		podspec.DropGated(&r.Spec.Template.Spec)
		r.Status = ptr.Deref(old, appsv1.ReplicaSet{}).Status
	},
	validate: validateReplicaSet,
	warnings: templateWarnings("spec.template.", func(r *appsv1.ReplicaSet) *corev1.PodTemplateSpec { return &r.Spec.Template }),
	parts: map[string]part[appsv1.ReplicaSet]{
		"status": {func(r, old *appsv1.ReplicaSet) { r.Spec = old.Spec }, validateReplicaSetStatus},
	},
	changed: func(r, old *appsv1.ReplicaSet) bool { return !equality.Semantic.DeepEqual(r.Spec, old.Spec) },
	scale: func(r *appsv1.ReplicaSet) (*autoscalingv1.Scale, error) {
		return scaleOf(&r.ObjectMeta, ptr.Deref(r.Spec.Replicas, 0), r.Status.Replicas, r.Spec.Selector)
	},
	setReplicas: func(r *appsv1.ReplicaSet, replicas int32) { r.Spec.Replicas = &replicas },
	cells: func(r *appsv1.ReplicaSet) []any {
		names, images := namesAndImages(&r.Spec.Template)
		return []any{
			r.Name, int64(ptr.Deref(r.Spec.Replicas, 0)), int64(r.Status.Replicas), int64(r.Status.ReadyReplicas),
			age(r), names, images, metav1.FormatLabelSelector(r.Spec.Selector),
		}
	},
})

func validateReplicaSet(at check.Field, r, old *appsv1.ReplicaSet) {
	at = at.Child("spec")
	check.NotNegative(at.Child("replicas"), r.Spec.Replicas)
	check.NotNegative(at.Child("minReadySeconds"), &r.Spec.MinReadySeconds)
	validateReplicated(at, r.Spec.Selector, &r.Spec.Template)
	if old != nil {
		at.Child("selector").Immutable(r.Spec.Selector, old.Spec.Selector)
	}
}

func validateReplicaSetStatus(at check.Field, r, _ *appsv1.ReplicaSet) {
	at, status := at.Child("status"), &r.Status
	validateReplicaCounts(at, status.Replicas, status.ReadyReplicas, status.AvailableReplicas)
	validateShare(at.Child("fullyLabeledReplicas"), status.FullyLabeledReplicas, status.Replicas, "replicas")
	check.NotNegative(at.Child("terminatingReplicas"), status.TerminatingReplicas)
	check.NotNegative(at.Child("observedGeneration"), &status.ObservedGeneration)
}
