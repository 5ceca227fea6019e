package hpaspec

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

const (
	maxWindowSeconds = 3600
	maxPeriodSeconds = 1800
)

// Validate checks an autoscaler.
func Validate(at check.Field, a, _ *autoscalingv2.HorizontalPodAutoscaler) {
	at, spec := at.Child("spec"), &a.Spec
	validateReference(at.Child("scaleTargetRef"), spec.ScaleTargetRef)
	if target, err := schema.ParseGroupVersion(spec.ScaleTargetRef.APIVersion); err == nil && target.Group == "" && spec.ScaleTargetRef.Kind != "ReplicationController" {
		at.Child("scaleTargetRef", "apiVersion").Invalid(spec.ScaleTargetRef.APIVersion, "must have a group, as in apps/v1")
	}
	check.NotNegative(at.Child("minReplicas"), spec.MinReplicas)
	if spec.MaxReplicas == 0 {
		at.Child("maxReplicas").Required("must be greater than 0")
	}
	check.NotNegative(at.Child("maxReplicas"), &spec.MaxReplicas)
	if spec.MaxReplicas < *spec.MinReplicas {
		at.Child("maxReplicas").Invalid(spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
	outlivesPods := false
	for i, metric := range spec.Metrics {
		validateMetric(at.Child("metrics").Index(i), metric)
		outlivesPods = outlivesPods || metric.Type == autoscalingv2.ObjectMetricSourceType || metric.Type == autoscalingv2.ExternalMetricSourceType
	}
	if *spec.MinReplicas == 0 && !outlivesPods {
		at.Child("metrics").Forbidden("scaling up from no pods needs an Object or External metric")
	}
	if b := spec.Behavior; b != nil {
		validateRules(at.Child("behavior", "scaleUp"), b.ScaleUp)
		validateRules(at.Child("behavior", "scaleDown"), b.ScaleDown)
	}
}

// ValidateStatus checks a write to an autoscaler's status.
func ValidateStatus(at check.Field, a, _ *autoscalingv2.HorizontalPodAutoscaler) {
	check.NotNegative(at.Child("status", "currentReplicas"), &a.Status.CurrentReplicas)
	check.NotNegative(at.Child("status", "desiredReplicas"), &a.Status.DesiredReplicas)
	for i, condition := range a.Status.Conditions {
		check.NotNegative(at.Child("status", "conditions").Index(i).Child("observedGeneration"), condition.ObservedGeneration)
	}
}

func validateReference(at check.Field, ref autoscalingv2.CrossVersionObjectReference) {
	at.Child("kind").Needs(ref.Kind, content.IsPathSegmentName)
	at.Child("name").Needs(ref.Name, content.IsPathSegmentName)
	if _, err := schema.ParseGroupVersion(ref.APIVersion); err != nil {
		at.Child("apiVersion").Invalid(ref.APIVersion, "must be a group and a version, as in apps/v1")
	}
}

func validateRules(at check.Field, rules *autoscalingv2.HPAScalingRules) {
	check.Between(at.Child("stabilizationWindowSeconds"), rules.StabilizationWindowSeconds, 0, maxWindowSeconds)
	check.OneOf(at.Child("selectPolicy"), rules.SelectPolicy,
		autoscalingv2.DisabledPolicySelect, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect)
	at.Child("tolerance").NotNegativeQuantity(rules.Tolerance)
	at.Child("policies").NotEmpty(len(rules.Policies))
	for i, policy := range rules.Policies {
		at := at.Child("policies").Index(i)
		check.OneOf(at.Child("type"), &policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy)
		check.Positive(at.Child("value"), &policy.Value)
		check.Between(at.Child("periodSeconds"), &policy.PeriodSeconds, 1, maxPeriodSeconds)
	}
}

func validateMetric(at check.Field, m autoscalingv2.MetricSpec) {
	sources := []struct {
		kind     autoscalingv2.MetricSourceType
		name     string
		set      bool
		validate func(check.Field)
	}{
		{autoscalingv2.ObjectMetricSourceType, "object", m.Object != nil, func(at check.Field) { validateObject(at, m.Object) }},
		{autoscalingv2.ExternalMetricSourceType, "external", m.External != nil, func(at check.Field) { validateExternal(at, m.External) }},
		{autoscalingv2.PodsMetricSourceType, "pods", m.Pods != nil, func(at check.Field) { validatePods(at, m.Pods) }},
		{autoscalingv2.ResourceMetricSourceType, "resource", m.Resource != nil, func(at check.Field) {
			validateResource(at, m.Resource.Name, m.Resource.Target)
		}},
		{autoscalingv2.ContainerResourceMetricSourceType, "containerResource", m.ContainerResource != nil, func(at check.Field) {
			validateContainer(at, m.ContainerResource)
		}},
	}
	var kinds []autoscalingv2.MetricSourceType
	var set, wanted []string
	for _, source := range sources {
		kinds = append(kinds, source.kind)
		if source.set {
			if set = append(set, source.name); len(set) == 1 {
				source.validate(at.Child(source.name))
			}
		}
		if source.kind == m.Type {
			wanted = append(wanted, source.name)
			if !source.set {
				at.Child(source.name).Required("the type " + string(m.Type) + " needs it")
			}
		}
	}
	at.Child("type").Present(string(m.Type))
	check.OneOf(at.Child("type"), &m.Type, kinds...)
	for _, name := range set {
		if len(set) > 1 && !slices.Contains(wanted, name) {
			at.Child(name).Forbidden("does not belong to the metric's type")
		}
	}
}

func validateObject(at check.Field, s *autoscalingv2.ObjectMetricSource) {
	validateReference(at.Child("describedObject"), s.DescribedObject)
	validateNamed(at, s.Metric, s.Target)
	if s.Target.Value == nil && s.Target.AverageValue == nil {
		at.Child("target", "averageValue").Required("needs value or averageValue")
	}
}

func validateExternal(at check.Field, s *autoscalingv2.ExternalMetricSource) {
	validateNamed(at, s.Metric, s.Target)
	if s.Target.Value == nil && s.Target.AverageValue == nil {
		at.Child("target", "averageValue").Required("needs value or averageValue")
	}
	if s.Target.Value != nil && s.Target.AverageValue != nil {
		at.Child("target", "value").Forbidden("cannot be set together with averageValue")
	}
}

func validatePods(at check.Field, s *autoscalingv2.PodsMetricSource) {
	validateNamed(at, s.Metric, s.Target)
	if s.Target.AverageValue == nil {
		at.Child("target", "averageValue").Required("")
	}
}

func validateContainer(at check.Field, s *autoscalingv2.ContainerResourceMetricSource) {
	validateResource(at, s.Name, s.Target)
	if s.Name != "" {
		podspec.ValidateContainerResourceName(at.Child("name"), s.Name)
	}
	at.Child("container").Needs(s.Container, validation.IsDNS1123Label)
}

func validateResource(at check.Field, name corev1.ResourceName, target autoscalingv2.MetricTarget) {
	at.Child("name").Present(string(name))
	validateTarget(at.Child("target"), target)
	if target.AverageUtilization == nil && target.AverageValue == nil {
		at.Child("target", "averageUtilization").Required("needs averageUtilization or averageValue")
	}
	if target.AverageUtilization != nil && target.AverageValue != nil {
		at.Child("target", "averageValue").Forbidden("cannot be set together with averageUtilization")
	}
}

func validateNamed(at check.Field, metric autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) {
	at.Child("metric", "name").Needs(metric.Name, content.IsPathSegmentName)
	validateTarget(at.Child("target"), target)
}

func validateTarget(at check.Field, target autoscalingv2.MetricTarget) {
	at.Child("type").Present(string(target.Type))
	if t := target.Type; t != autoscalingv2.UtilizationMetricType && t != autoscalingv2.ValueMetricType && t != autoscalingv2.AverageValueMetricType {
		at.Child("type").Invalid(t, "must be Utilization, Value or AverageValue")
	}
	at.Child("value").PositiveQuantity(target.Value)
	at.Child("averageValue").PositiveQuantity(target.AverageValue)
	check.Positive(at.Child("averageUtilization"), target.AverageUtilization)
}
