package hpaspec

import (
	"cmp"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// metric is a target or a reading of any type, in the one shape that all of them fit.
type metric struct {
	kind autoscalingv2.MetricSourceType
	autoscalingv2.MetricIdentifier
	autoscalingv2.MetricValueStatus
	object    autoscalingv2.CrossVersionObjectReference
	container string
}

func values(t autoscalingv2.MetricTarget) autoscalingv2.MetricValueStatus {
	return autoscalingv2.MetricValueStatus{Value: t.Value, AverageValue: t.AverageValue, AverageUtilization: t.AverageUtilization}
}

func targetOf(s autoscalingv2.MetricSpec) metric {
	m := metric{kind: s.Type}
	switch {
	case s.Object != nil:
		m.MetricIdentifier, m.MetricValueStatus, m.object = s.Object.Metric, values(s.Object.Target), s.Object.DescribedObject
	case s.Pods != nil:
		m.MetricIdentifier, m.MetricValueStatus = s.Pods.Metric, values(s.Pods.Target)
	case s.External != nil:
		m.MetricIdentifier, m.MetricValueStatus = s.External.Metric, values(s.External.Target)
	case s.Resource != nil:
		m.Name, m.MetricValueStatus = string(s.Resource.Name), values(s.Resource.Target)
	case s.ContainerResource != nil:
		m.Name, m.MetricValueStatus, m.container = string(s.ContainerResource.Name), values(s.ContainerResource.Target), s.ContainerResource.Container
	}
	return m
}

func readingOf(s autoscalingv2.MetricStatus) metric {
	m := metric{kind: s.Type}
	switch {
	case s.Object != nil:
		m.MetricIdentifier, m.MetricValueStatus, m.object = s.Object.Metric, s.Object.Current, s.Object.DescribedObject
	case s.Pods != nil:
		m.MetricIdentifier, m.MetricValueStatus = s.Pods.Metric, s.Pods.Current
	case s.External != nil:
		m.MetricIdentifier, m.MetricValueStatus = s.External.Metric, s.External.Current
	case s.Resource != nil:
		m.Name, m.MetricValueStatus = string(s.Resource.Name), s.Resource.Current
	case s.ContainerResource != nil:
		m.Name, m.MetricValueStatus, m.container = string(s.ContainerResource.Name), s.ContainerResource.Current, s.ContainerResource.Container
	}
	return m
}

func (m metric) asTarget() autoscalingv2.MetricSpec {
	t := autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: m.Value, AverageValue: m.AverageValue, AverageUtilization: m.AverageUtilization}
	if m.AverageUtilization != nil {
		t.Type = autoscalingv2.UtilizationMetricType
	} else if m.AverageValue != nil {
		t.Type = autoscalingv2.AverageValueMetricType
	}
	s := autoscalingv2.MetricSpec{Type: m.kind}
	switch m.kind {
	case autoscalingv2.ObjectMetricSourceType:
		s.Object = &autoscalingv2.ObjectMetricSource{Metric: m.MetricIdentifier, Target: t, DescribedObject: m.object}
	case autoscalingv2.PodsMetricSourceType:
		s.Pods = &autoscalingv2.PodsMetricSource{Metric: m.MetricIdentifier, Target: t}
	case autoscalingv2.ExternalMetricSourceType:
		s.External = &autoscalingv2.ExternalMetricSource{Metric: m.MetricIdentifier, Target: t}
	case autoscalingv2.ResourceMetricSourceType:
		s.Resource = &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceName(m.Name), Target: t}
	case autoscalingv2.ContainerResourceMetricSourceType:
		s.ContainerResource = &autoscalingv2.ContainerResourceMetricSource{Name: corev1.ResourceName(m.Name), Target: t, Container: m.container}
	}
	return s
}

func (m metric) asReading() autoscalingv2.MetricStatus {
	s, current := autoscalingv2.MetricStatus{Type: m.kind}, m.MetricValueStatus
	switch m.kind {
	case autoscalingv2.ObjectMetricSourceType:
		s.Object = &autoscalingv2.ObjectMetricStatus{Metric: m.MetricIdentifier, Current: current, DescribedObject: m.object}
	case autoscalingv2.PodsMetricSourceType:
		s.Pods = &autoscalingv2.PodsMetricStatus{Metric: m.MetricIdentifier, Current: current}
	case autoscalingv2.ExternalMetricSourceType:
		s.External = &autoscalingv2.ExternalMetricStatus{Metric: m.MetricIdentifier, Current: current}
	case autoscalingv2.ResourceMetricSourceType:
		s.Resource = &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceName(m.Name), Current: current}
	case autoscalingv2.ContainerResourceMetricSourceType:
		s.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: corev1.ResourceName(m.Name), Current: current, Container: m.container}
	}
	return s
}

// Targets shows the first metrics of an autoscaler, each as its reading over its target.
func Targets(a *autoscalingv2.HorizontalPodAutoscaler) string {
	const shown = 2
	var texts []string
	for i, spec := range a.Spec.Metrics {
		var reading metric
		if i < len(a.Status.CurrentMetrics) && a.Status.CurrentMetrics[i].Type == spec.Type {
			reading = readingOf(a.Status.CurrentMetrics[i])
		}
		texts = append(texts, progress(reading, targetOf(spec)))
	}
	if len(texts) > shown {
		return fmt.Sprintf("%s + %d more...", strings.Join(texts[:shown], ", "), len(texts)-shown)
	}
	return cmp.Or(strings.Join(texts, ", "), "<none>")
}

func progress(reading, target metric) string {
	show := func(m metric) string {
		switch {
		case target.AverageValue != nil && m.AverageValue != nil:
			return m.AverageValue.String()
		case target.AverageValue == nil && m.AverageUtilization != nil:
			return fmt.Sprintf("%d%%", *m.AverageUtilization)
		case target.AverageValue == nil && m.Value != nil:
			return m.Value.String()
		}
		return "<unknown>"
	}
	text := show(reading) + "/" + show(target)
	switch {
	case target.kind == autoscalingv2.ResourceMetricSourceType, target.kind == autoscalingv2.ContainerResourceMetricSourceType:
		return target.Name + ": " + text
	case target.kind != autoscalingv2.PodsMetricSourceType && target.AverageValue != nil:
		return text + " (avg)"
	}
	return text
}
