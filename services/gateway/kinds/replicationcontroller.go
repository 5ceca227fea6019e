package kinds

import (
	"cmp"
	"maps"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// ReplicationController is the forerunner of ReplicaSet.
var ReplicationController = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ReplicationController"),
	Plural:           "replicationcontrollers",
	ShortNames:       []string{"rc"},
	Categories:       []string{"all"},
	Namespaced:       true,
	OrphansByDefault: true,
	Columns:          ReplicaSet.Columns,
}, rules[corev1.ReplicationController]{
	list:     &corev1.ReplicationControllerList{},
	defaults: defaultReplicationController,
	prepare: func(r, old *corev1.ReplicationController) {
		if r.Spec.Template != nil {
			podspec.DropGated(&r.Spec.Template.Spec)
		}
		r.Status = ptr.Deref(old, corev1.ReplicationController{}).Status
	},
	validate: validateReplicationController,
	warnings: templateWarnings("spec.template.", func(r *corev1.ReplicationController) *corev1.PodTemplateSpec { return r.Spec.Template }),
	parts: map[string]part[corev1.ReplicationController]{
		"status": {func(r, old *corev1.ReplicationController) { r.Spec = old.Spec }, validateReplicationStatus},
	},
	changed: func(r, old *corev1.ReplicationController) bool { return check.Differ(r.Spec, old.Spec) },
	scale: func(r *corev1.ReplicationController) (*autoscalingv1.Scale, error) {
		return scaleOf(&r.ObjectMeta, ptr.Deref(r.Spec.Replicas, 0), r.Status.Replicas, &metav1.LabelSelector{MatchLabels: r.Spec.Selector})
	},
	setReplicas: func(r *corev1.ReplicationController, replicas int32) { r.Spec.Replicas = &replicas },
	fields: func(r *corev1.ReplicationController) fields.Set {
		return fields.Set{"status.replicas": strconv.Itoa(int(r.Status.Replicas))}
	},
	cells: func(r *corev1.ReplicationController) []any {
		names, images := namesAndImages(cmp.Or(r.Spec.Template, &corev1.PodTemplateSpec{}))
		return []any{
			r.Name, int64(ptr.Deref(r.Spec.Replicas, 0)), int64(r.Status.Replicas), int64(r.Status.ReadyReplicas),
			age(r), names, images, labels.FormatLabels(r.Spec.Selector),
		}
	},
})

func defaultReplicationController(r *corev1.ReplicationController) {
	r.Spec.Replicas = cmp.Or(r.Spec.Replicas, new(int32(1)))
	template := r.Spec.Template
	if template == nil {
		return
	}
	if len(r.Spec.Selector) == 0 {
		r.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(r.Labels) == 0 {
		r.Labels = maps.Clone(template.Labels)
	}
	podspec.Default(&template.Spec)
}

func validateReplicationController(at check.Field, r, _ *corev1.ReplicationController) {
	at, spec := at.Child("spec"), &r.Spec
	check.NotNegative(at.Child("replicas"), spec.Replicas)
	check.NotNegative(at.Child("minReadySeconds"), &spec.MinReadySeconds)
	at.Child("selector").NotEmpty(len(spec.Selector))
	if spec.Template == nil {
		at.Child("template").Required("")
		return
	}
	validateSelected(at.Child("template"), labels.SelectorFromValidatedSet(spec.Selector), spec.Template)
	validateLasting(at.Child("template"), spec.Template)
}

func validateReplicationStatus(at check.Field, r, _ *corev1.ReplicationController) {
	at, status := at.Child("status"), &r.Status
	validateReplicaCounts(at, status.Replicas, status.ReadyReplicas, status.AvailableReplicas)
	validateShare(at.Child("fullyLabeledReplicas"), status.FullyLabeledReplicas, status.Replicas, "replicas")
	check.NotNegative(at.Child("observedGeneration"), &status.ObservedGeneration)
}
