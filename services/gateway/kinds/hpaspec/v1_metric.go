package hpaspec

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// This file converts a metric to and from the shapes that version 1 keeps in its annotations.

func orZero(amount *resource.Quantity) resource.Quantity {
	return ptr.Deref(amount, resource.Quantity{})
}

func (m metric) asV1Target() autoscalingv1.MetricSpec {
	s, name := autoscalingv1.MetricSpec{Type: autoscalingv1.MetricSourceType(m.kind)}, corev1.ResourceName(m.Name)
	switch m.kind {
	case autoscalingv2.ObjectMetricSourceType:
		s.Object = &autoscalingv1.ObjectMetricSource{
			Target:     autoscalingv1.CrossVersionObjectReference(m.object),
			MetricName: m.Name, Selector: m.Selector, TargetValue: orZero(m.Value), AverageValue: m.AverageValue,
		}
	case autoscalingv2.PodsMetricSourceType:
		s.Pods = &autoscalingv1.PodsMetricSource{MetricName: m.Name, Selector: m.Selector, TargetAverageValue: orZero(m.AverageValue)}
	case autoscalingv2.ExternalMetricSourceType:
		s.External = &autoscalingv1.ExternalMetricSource{MetricName: m.Name, MetricSelector: m.Selector, TargetValue: m.Value, TargetAverageValue: m.AverageValue}
	case autoscalingv2.ResourceMetricSourceType:
		s.Resource = &autoscalingv1.ResourceMetricSource{Name: name, TargetAverageUtilization: m.AverageUtilization, TargetAverageValue: m.AverageValue}
	case autoscalingv2.ContainerResourceMetricSourceType:
		s.ContainerResource = &autoscalingv1.ContainerResourceMetricSource{
			Name: name, Container: m.container, TargetAverageUtilization: m.AverageUtilization, TargetAverageValue: m.AverageValue,
		}
	}
	return s
}

func v1TargetOf(spec autoscalingv1.MetricSpec) metric {
	m := metric{kind: autoscalingv2.MetricSourceType(spec.Type)}
	if s := spec.Object; s != nil {
		m.Name, m.Selector, m.AverageValue, m.object = s.MetricName, s.Selector, s.AverageValue, autoscalingv2.CrossVersionObjectReference(s.Target)
		if s.AverageValue == nil || !s.TargetValue.IsZero() {
			m.Value = &s.TargetValue
		}
	}
	if s := spec.Pods; s != nil {
		m.Name, m.Selector, m.AverageValue = s.MetricName, s.Selector, &s.TargetAverageValue
	}
	if s := spec.External; s != nil {
		m.Name, m.Selector, m.Value, m.AverageValue = s.MetricName, s.MetricSelector, s.TargetValue, s.TargetAverageValue
	}
	if s := spec.Resource; s != nil {
		m.Name, m.AverageUtilization, m.AverageValue = string(s.Name), s.TargetAverageUtilization, s.TargetAverageValue
	}
	if s := spec.ContainerResource; s != nil {
		m.Name, m.AverageUtilization, m.AverageValue, m.container = string(s.Name), s.TargetAverageUtilization, s.TargetAverageValue, s.Container
	}
	return m
}

func (m metric) asV1Reading() autoscalingv1.MetricStatus {
	s, name := autoscalingv1.MetricStatus{Type: autoscalingv1.MetricSourceType(m.kind)}, corev1.ResourceName(m.Name)
	switch m.kind {
	case autoscalingv2.ObjectMetricSourceType:
		s.Object = &autoscalingv1.ObjectMetricStatus{
			Target:     autoscalingv1.CrossVersionObjectReference(m.object),
			MetricName: m.Name, Selector: m.Selector, CurrentValue: orZero(m.Value), AverageValue: m.AverageValue,
		}
	case autoscalingv2.PodsMetricSourceType:
		s.Pods = &autoscalingv1.PodsMetricStatus{MetricName: m.Name, Selector: m.Selector, CurrentAverageValue: orZero(m.AverageValue)}
	case autoscalingv2.ExternalMetricSourceType:
		s.External = &autoscalingv1.ExternalMetricStatus{MetricName: m.Name, MetricSelector: m.Selector, CurrentValue: orZero(m.Value), CurrentAverageValue: m.AverageValue}
	case autoscalingv2.ResourceMetricSourceType:
		s.Resource = &autoscalingv1.ResourceMetricStatus{Name: name, CurrentAverageUtilization: m.AverageUtilization, CurrentAverageValue: orZero(m.AverageValue)}
	case autoscalingv2.ContainerResourceMetricSourceType:
		s.ContainerResource = &autoscalingv1.ContainerResourceMetricStatus{
			Name: name, Container: m.container, CurrentAverageUtilization: m.AverageUtilization, CurrentAverageValue: orZero(m.AverageValue),
		}
	}
	return s
}

func v1ReadingOf(status autoscalingv1.MetricStatus) metric {
	m := metric{kind: autoscalingv2.MetricSourceType(status.Type)}
	if s := status.Object; s != nil {
		m.Name, m.Selector, m.Value, m.AverageValue = s.MetricName, s.Selector, &s.CurrentValue, s.AverageValue
		m.object = autoscalingv2.CrossVersionObjectReference(s.Target)
	}
	if s := status.Pods; s != nil {
		m.Name, m.Selector, m.AverageValue = s.MetricName, s.Selector, &s.CurrentAverageValue
	}
	if s := status.External; s != nil {
		m.Name, m.Selector, m.Value, m.AverageValue = s.MetricName, s.MetricSelector, &s.CurrentValue, s.CurrentAverageValue
	}
	if s := status.Resource; s != nil {
		m.Name, m.AverageUtilization, m.AverageValue = string(s.Name), s.CurrentAverageUtilization, &s.CurrentAverageValue
	}
	if s := status.ContainerResource; s != nil {
		m.Name, m.AverageUtilization, m.AverageValue, m.container = string(s.Name), s.CurrentAverageUtilization, &s.CurrentAverageValue, s.Container
	}
	return m
}
