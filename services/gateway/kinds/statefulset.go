package kinds

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// StatefulSet runs pods that each keep their name and their volumes.
var StatefulSet = define(Kind{
	GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
	Plural:           "statefulsets",
	ShortNames:       []string{"sts"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Columns:          columns{nameColumn, text("Ready", "How many of the wanted pods are ready."), ageColumn, containersColumn, imagesColumn},
}, rules[appsv1.StatefulSet]{
	list:     &appsv1.StatefulSetList{},
	name:     apivalidation.NameIsDNSLabel,
	loaded:   nameClaimKinds,
	defaults: defaultStatefulSet,
	prepare: func(s, old *appsv1.StatefulSet) {
		podspec.DropGated(&s.Spec.Template.Spec)
		s.Status = ptr.Deref(old, appsv1.StatefulSet{}).Status
	},
	validate: validateStatefulSet,
	warnings: statefulSetWarnings,
	parts: map[string]part[appsv1.StatefulSet]{
		"status": {func(s, old *appsv1.StatefulSet) { s.Spec = old.Spec }, validateStatefulSetStatus},
	},
	changed: func(s, old *appsv1.StatefulSet) bool { return check.Differ(s.Spec, old.Spec) },
	scale: func(s *appsv1.StatefulSet) (*autoscalingv1.Scale, error) {
		return scaleOf(&s.ObjectMeta, ptr.Deref(s.Spec.Replicas, 0), s.Status.Replicas, s.Spec.Selector)
	},
	setReplicas: func(s *appsv1.StatefulSet, replicas int32) { s.Spec.Replicas = &replicas },
	cells: func(s *appsv1.StatefulSet) []any {
		names, images := namesAndImages(&s.Spec.Template)
		return []any{s.Name, fmt.Sprintf("%d/%d", s.Status.ReadyReplicas, ptr.Deref(s.Spec.Replicas, 0)), age(s), names, images}
	},
})

func nameClaimKinds(s *appsv1.StatefulSet) {
	for i := range s.Spec.VolumeClaimTemplates {
		s.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	}
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec, strategy := &s.Spec, &s.Spec.UpdateStrategy
	spec.Replicas = cmp.Or(spec.Replicas, new(int32(1)))
	spec.RevisionHistoryLimit = cmp.Or(spec.RevisionHistoryLimit, new(int32(10)))
	spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		strategy.RollingUpdate = cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if rolling := strategy.RollingUpdate; rolling != nil && strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		rolling.Partition = cmp.Or(rolling.Partition, new(int32(0)))
		rolling.MaxUnavailable = cmp.Or(rolling.MaxUnavailable, new(intstr.FromInt32(1)))
	}
	retention := cmp.Or(spec.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention.WhenDeleted = cmp.Or(retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	retention.WhenScaled = cmp.Or(retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	spec.PersistentVolumeClaimRetentionPolicy = retention
	podspec.Default(&spec.Template.Spec)
	for i := range spec.VolumeClaimTemplates {
		defaultClaim(&spec.VolumeClaimTemplates[i])
	}
	nameClaimKinds(s)
}

func validateStatefulSet(at check.Field, s, old *appsv1.StatefulSet) {
	at, spec := at.Child("spec"), &s.Spec
	check.NotNegative(at.Child("replicas"), spec.Replicas)
	check.NotNegative(at.Child("minReadySeconds"), &spec.MinReadySeconds)
	if spec.Ordinals != nil {
		check.NotNegative(at.Child("ordinals", "start"), &spec.Ordinals.Start)
	}
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		at.Child("podManagementPolicy").Invalid(policy, "must be OrderedReady or Parallel")
	}
	validateStatefulStrategy(at.Child("updateStrategy"), spec.UpdateStrategy)
	if retention := spec.PersistentVolumeClaimRetentionPolicy; retention != nil {
		at := at.Child("persistentVolumeClaimRetentionPolicy")
		const keep, remove = appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		check.OneOf(at.Child("whenDeleted"), &retention.WhenDeleted, keep, remove)
		check.OneOf(at.Child("whenScaled"), &retention.WhenScaled, keep, remove)
	}
	validateReplicated(at, spec.Selector, templateWithClaims(spec))
	if old != nil {
		at.Child("selector").Immutable(spec.Selector, old.Spec.Selector)
		at.Child("volumeClaimTemplates").Immutable(spec.VolumeClaimTemplates, old.Spec.VolumeClaimTemplates)
		at.Child("serviceName").Immutable(spec.ServiceName, old.Spec.ServiceName)
		at.Child("podManagementPolicy").Immutable(spec.PodManagementPolicy, old.Spec.PodManagementPolicy)
		return
	}
	at.Child("serviceName").Optional(spec.ServiceName, validation.IsDNS1123Label)
	for i := range spec.VolumeClaimTemplates {
		podspec.ValidateClaimSpec(at.Child("volumeClaimTemplates").Index(i).Child("spec"), &spec.VolumeClaimTemplates[i].Spec)
	}
}

// templateWithClaims returns the template as the controller completes it: it names each pod's
// host, and a claim takes the place of a volume of the same name.
func templateWithClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	template := spec.Template
	template.Spec.Hostname, template.Spec.Subdomain, template.Spec.Volumes = "", "", nil
	claimed := map[string]bool{}
	for _, claim := range spec.VolumeClaimTemplates {
		if !claimed[claim.Name] {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}
		claimed[claim.Name] = true
	}
	for _, volume := range spec.Template.Spec.Volumes {
		if !claimed[volume.Name] {
			template.Spec.Volumes = append(template.Spec.Volumes, volume)
		}
	}
	return &template
}

func validateStatefulStrategy(at check.Field, strategy appsv1.StatefulSetUpdateStrategy) {
	switch rolling := strategy.RollingUpdate; {
	case strategy.Type != appsv1.RollingUpdateStatefulSetStrategyType && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType:
		at.Invalid(strategy.Type, "must be RollingUpdate or OnDelete")
	case rolling == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		at.Child("rollingUpdate").Invalid(rolling, "is only for the type RollingUpdate")
	default:
		check.NotNegative(at.Child("rollingUpdate", "partition"), rolling.Partition)
		if at := at.Child("rollingUpdate", "maxUnavailable"); validatePortion(at, rolling.MaxUnavailable) == 0 {
			at.Invalid(rolling.MaxUnavailable, "cannot be 0")
		}
	}
}

func validateStatefulSetStatus(at check.Field, s, old *appsv1.StatefulSet) {
	at, status := at.Child("status"), &s.Status
	validateReplicaCounts(at, status.Replicas, status.ReadyReplicas, status.AvailableReplicas)
	validateShare(at.Child("currentReplicas"), status.CurrentReplicas, status.Replicas, "replicas")
	validateShare(at.Child("updatedReplicas"), status.UpdatedReplicas, status.Replicas, "replicas")
	check.NotNegative(at.Child("observedGeneration"), &status.ObservedGeneration)
	validateCollisions(at.Child("collisionCount"), status.CollisionCount, old.Status.CollisionCount)
}

// revisionSuffix is the most that a dash and a revision's hash add to a StatefulSet's name.
const revisionSuffix = 11

func statefulSetWarnings(s, old *appsv1.StatefulSet) []string {
	var warnings []string
	if limit := content.LabelValueMaxLength - revisionSuffix; len(s.Name) > limit {
		warnings = append(warnings, fmt.Sprintf("metadata.name: the pods' label %s will pass %d characters, so no pod can be created; use a name of %d at most",
			appsv1.StatefulSetRevisionLabel, content.LabelValueMaxLength, limit))
	}
	if ptr.Deref(s.Spec.RevisionHistoryLimit, 0) < 0 {
		warnings = append(warnings, "spec.revisionHistoryLimit: a negative value keeps every revision")
	}
	if old == nil || s.Generation != old.Generation {
		warnings = append(warnings, podspec.Warnings("spec.template.", &s.Spec.Template)...)
	}
	return warnings
}
