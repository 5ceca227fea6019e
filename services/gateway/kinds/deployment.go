package kinds

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// Deployment rolls a set of pods from one template to the next.
var Deployment = define(Kind{
	GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("Deployment"),
	Plural:           "deployments",
	ShortNames:       []string{"deploy"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Unowned:          map[string]string{"status": "metadata.labels"},
	Columns: columns{
		nameColumn,
		text("Ready", "How many of the wanted pods are ready."),
		text("Up-to-date", "How many pods have the current template."),
		text("Available", "How many pods have been ready for minReadySeconds."),
		ageColumn, containersColumn, imagesColumn, selectorColumn,
	},
}, rules[appsv1.Deployment]{
	list:     &appsv1.DeploymentList{},
	defaults: defaultDeployment,
	prepare: func(d, old *appsv1.Deployment) {
		podspec.DropGated(&d.Spec.Template.Spec)
		d.Status = ptr.Deref(old, appsv1.Deployment{}).Status
	},
	validate: validateDeployment,
	warnings: templateWarnings("spec.template.", func(d *appsv1.Deployment) *corev1.PodTemplateSpec { return &d.Spec.Template }),
	parts: map[string]part[appsv1.Deployment]{
		"status": {func(d, old *appsv1.Deployment) { d.Spec, d.Labels = old.Spec, old.Labels }, validateDeploymentStatus},
	},
	// Annotations count, because the controller copies them to the ReplicaSets.
	changed: func(d, old *appsv1.Deployment) bool {
		return !equality.Semantic.DeepEqual(d.Spec, old.Spec) || !maps.Equal(d.Annotations, old.Annotations)
	},
	scale: func(d *appsv1.Deployment) (*autoscalingv1.Scale, error) {
		return scaleOf(&d.ObjectMeta, ptr.Deref(d.Spec.Replicas, 0), d.Status.Replicas, d.Spec.Selector)
	},
	setReplicas: func(d *appsv1.Deployment, replicas int32) { d.Spec.Replicas = &replicas },
	cells: func(d *appsv1.Deployment) []any {
		names, images := namesAndImages(&d.Spec.Template)
		return []any{
			d.Name, fmt.Sprintf("%d/%d", d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 0)),
			int64(d.Status.UpdatedReplicas), int64(d.Status.AvailableReplicas),
			age(d), names, images, metav1.FormatLabelSelector(d.Spec.Selector),
		}
	},
})

func defaultDeployment(d *appsv1.Deployment) {
	spec, strategy := &d.Spec, &d.Spec.Strategy
	spec.Replicas = cmp.Or(spec.Replicas, new(int32(1)))
	spec.RevisionHistoryLimit = cmp.Or(spec.RevisionHistoryLimit, new(int32(10)))
	spec.ProgressDeadlineSeconds = cmp.Or(spec.ProgressDeadlineSeconds, new(int32(600)))
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		rolling.MaxUnavailable = cmp.Or(rolling.MaxUnavailable, new(intstr.FromString("25%")))
		rolling.MaxSurge = cmp.Or(rolling.MaxSurge, new(intstr.FromString("25%")))
		strategy.RollingUpdate = rolling
	}
	podspec.Default(&spec.Template.Spec)
}

func validateDeployment(at check.Field, d, old *appsv1.Deployment) {
	at, spec := at.Child("spec"), &d.Spec
	check.NotNegative(at.Child("replicas"), spec.Replicas)
	validateReplicated(at, spec.Selector, &spec.Template)
	validateStrategy(at.Child("strategy"), spec.Strategy)
	check.NotNegative(at.Child("minReadySeconds"), &spec.MinReadySeconds)
	check.NotNegative(at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	check.NotNegative(at.Child("progressDeadlineSeconds"), spec.ProgressDeadlineSeconds)
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil && *deadline <= spec.MinReadySeconds {
		at.Child("progressDeadlineSeconds").Invalid(*deadline, "must be greater than minReadySeconds")
	}
	if old != nil {
		at.Child("selector").Immutable(spec.Selector, old.Spec.Selector)
	}
}

func validateStrategy(at check.Field, strategy appsv1.DeploymentStrategy) {
	check.OneOf(at, &strategy.Type, appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	at, rolling := at.Child("rollingUpdate"), strategy.RollingUpdate
	switch {
	case rolling == nil:
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		at.Forbidden("may not be specified when strategy `type` is 'Recreate'")
	case strategy.Type == appsv1.RollingUpdateDeploymentStrategyType:
		unavailable := validatePortion(at.Child("maxUnavailable"), rolling.MaxUnavailable)
		if surge := validateAmount(at.Child("maxSurge"), rolling.MaxSurge); surge == 0 && unavailable == 0 {
			at.Child("maxUnavailable").Invalid(rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	}
}

func validateDeploymentStatus(at check.Field, d, old *appsv1.Deployment) {
	at, status := at.Child("status"), &d.Status
	validateReplicaCounts(at, status.Replicas, status.ReadyReplicas, status.AvailableReplicas)
	validateShare(at.Child("updatedReplicas"), status.UpdatedReplicas, status.Replicas, "replicas")
	check.NotNegative(at.Child("unavailableReplicas"), &status.UnavailableReplicas)
	check.NotNegative(at.Child("terminatingReplicas"), status.TerminatingReplicas)
	check.NotNegative(at.Child("observedGeneration"), &status.ObservedGeneration)
	validateCollisions(at.Child("collisionCount"), status.CollisionCount, old.Status.CollisionCount)
}
