package hpaspec

import (
	"cmp"
	"encoding/json"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// In version 1, annotations carry what has no field, so that an old client loses nothing.
const (
	metricsCarrier    = "autoscaling.alpha.kubernetes.io/metrics"
	readingsCarrier   = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsCarrier = "autoscaling.alpha.kubernetes.io/conditions"
	behaviorCarrier   = "autoscaling.alpha.kubernetes.io/behavior"
)

// Carriers are those annotations.
var Carriers = []string{metricsCarrier, readingsCarrier, conditionsCarrier, behaviorCarrier}

// ToV1 converts an autoscaler to version 1.
func ToV1(a *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv1.HorizontalPodAutoscaler {
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: a.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(a.Spec.ScaleTargetRef),
			MinReplicas:    a.Spec.MinReplicas, MaxReplicas: a.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: a.Status.ObservedGeneration, LastScaleTime: a.Status.LastScaleTime,
			CurrentReplicas: a.Status.CurrentReplicas, DesiredReplicas: a.Status.DesiredReplicas,
		},
	}
	var targets []autoscalingv1.MetricSpec
	for _, spec := range a.Spec.Metrics {
		if m := targetOf(spec); m.isCPU() {
			out.Spec.TargetCPUUtilizationPercentage = cmp.Or(out.Spec.TargetCPUUtilizationPercentage, m.AverageUtilization)
		} else {
			targets = append(targets, m.asV1Target())
		}
	}
	var readings []autoscalingv1.MetricStatus
	for _, status := range a.Status.CurrentMetrics {
		m := readingOf(status)
		if readings = append(readings, m.asV1Reading()); m.isCPU() {
			out.Status.CurrentCPUUtilizationPercentage = m.AverageUtilization
		}
	}
	carry := func(key string, value any, present bool) {
		if text, err := json.Marshal(value); present && err == nil {
			metav1.SetMetaDataAnnotation(&out.ObjectMeta, key, string(text))
		}
	}
	carry(metricsCarrier, targets, len(targets) > 0)
	carry(readingsCarrier, readings, len(readings) > 0)
	carry(conditionsCarrier, a.Status.Conditions, len(a.Status.Conditions) > 0)
	if b := a.Spec.Behavior; b != nil {
		carry(behaviorCarrier, struct{ ScaleUp, ScaleDown *carriedRules }{carried(b.ScaleUp), carried(b.ScaleDown)}, true)
	}
	return out
}

// FromV1 converts an autoscaler from version 1. Like Kubernetes, it passes over an annotation that
// it cannot read.
func FromV1(a *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	out := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: a.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(a.Spec.ScaleTargetRef),
			MinReplicas:    a.Spec.MinReplicas, MaxReplicas: a.Spec.MaxReplicas,
			Behavior: read[*autoscalingv2.HorizontalPodAutoscalerBehavior](a, behaviorCarrier),
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: a.Status.ObservedGeneration, LastScaleTime: a.Status.LastScaleTime,
			CurrentReplicas: a.Status.CurrentReplicas, DesiredReplicas: a.Status.DesiredReplicas,
			Conditions: read[[]autoscalingv2.HorizontalPodAutoscalerCondition](a, conditionsCarrier),
		},
	}
	for _, spec := range read[[]autoscalingv1.MetricSpec](a, metricsCarrier) {
		out.Spec.Metrics = append(out.Spec.Metrics, v1TargetOf(spec).asTarget())
	}
	if percent := a.Spec.TargetCPUUtilizationPercentage; percent != nil {
		out.Spec.Metrics = append(out.Spec.Metrics, cpuMetric(*percent))
	}
	for _, status := range read[[]autoscalingv1.MetricStatus](a, readingsCarrier) {
		out.Status.CurrentMetrics = append(out.Status.CurrentMetrics, v1ReadingOf(status).asReading())
	}
	if percent := a.Status.CurrentCPUUtilizationPercentage; percent != nil && out.Status.CurrentMetrics == nil {
		out.Status.CurrentMetrics = []autoscalingv2.MetricStatus{targetOf(cpuMetric(*percent)).asReading()}
	}
	return out
}

func read[V any](a *autoscalingv1.HorizontalPodAutoscaler, key string) V {
	var value, nothing V
	if json.Unmarshal([]byte(a.Annotations[key]), &value) != nil {
		return nothing
	}
	return value
}

func (m metric) isCPU() bool {
	return m.kind == autoscalingv2.ResourceMetricSourceType && m.Name == string(corev1.ResourceCPU) && m.AverageUtilization != nil
}

// carriedRules has no JSON tags, because the keys in its annotation begin with capitals.
type carriedRules struct {
	StabilizationWindowSeconds *int32
	SelectPolicy               *autoscalingv2.ScalingPolicySelect
	Policies                   []carriedPolicy
	Tolerance                  *resource.Quantity
}

type carriedPolicy struct {
	Type                 autoscalingv2.HPAScalingPolicyType
	Value, PeriodSeconds int32
}

func carried(rules *autoscalingv2.HPAScalingRules) *carriedRules {
	if rules == nil {
		return nil
	}
	out := &carriedRules{rules.StabilizationWindowSeconds, rules.SelectPolicy, nil, rules.Tolerance}
	for _, policy := range rules.Policies {
		out.Policies = append(out.Policies, carriedPolicy(policy))
	}
	return out
}
