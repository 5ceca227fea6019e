package readings

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	"wherry.dev/wherry/services/internal/cache"
)

// api is a group of metrics, and those of its versions that agree in the fields that are read here.
type api struct {
	group    string
	versions []string
}

var (
	resourceAPI = api{metricsv1.GroupName, []string{"v1", "v1beta1"}}
	customAPI   = api{customv1beta2.GroupName, []string{"v1beta2", "v1beta1"}}
	externalAPI = api{externalv1beta1.GroupName, []string{"v1beta1"}}
)

// question is what all of one autoscaler's metrics have in common.
type question struct {
	*Client
	namespace string
	pods      labels.Selector
	served    []cache.Resource
}

func (q question) ask(ctx context.Context, spec autoscalingv2.MetricSpec) (m Metric) {
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType:
		m.Pods, m.Err = q.resource(ctx, spec.Resource.Name, "")
	case autoscalingv2.ContainerResourceMetricSourceType:
		m.Pods, m.Err = q.resource(ctx, spec.ContainerResource.Name, spec.ContainerResource.Container)
	case autoscalingv2.PodsMetricSourceType:
		m.Pods, m.Err = q.ofPods(ctx, spec.Pods.Metric)
	case autoscalingv2.ObjectMetricSourceType:
		m.Total, m.Err = q.ofObject(ctx, spec.Object)
	case autoscalingv2.ExternalMetricSourceType:
		m.Total, m.Err = q.external(ctx, spec.External.Metric)
	}
	return m
}

// fetch reads a path below the namespace, in the best version of an API that is served.
func (q question) fetch(ctx context.Context, from api, path string, query url.Values, into any) error {
	var group metav1.APIGroup
	if err := q.get(ctx, steps("apis", from.group), nil, &group); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, served := range group.Versions {
		if slices.Contains(from.versions, served.Version) {
			return q.get(ctx, steps("apis", from.group, served.Version, "namespaces", q.namespace)+path, query, into)
		}
	}
	return fmt.Errorf("no APIService serves %s/%s; install an adapter that does", from.group, from.versions[0])
}

// resource returns each pod's use of a resource: that of one container, or else of all.
func (q question) resource(ctx context.Context, name corev1.ResourceName, container string) (map[string]Sample, error) {
	var list metricsv1.PodMetricsList
	if err := q.fetch(ctx, resourceAPI, "/pods", url.Values{"labelSelector": {q.pods.String()}}, &list); err != nil {
		return nil, err
	}
	samples := map[string]Sample{}
	for _, pod := range list.Items {
		counted := slices.DeleteFunc(pod.Containers, func(c metricsv1.ContainerMetrics) bool { return container != "" && c.Name != container })
		sample, whole := Sample{Since: pod.Timestamp.Add(-pod.Window.Duration)}, len(counted) > 0
		for _, c := range counted {
			used, known := c.Usage[name]
			sample.Value.Add(used)
			whole = whole && known
		}
		if whole {
			samples[pod.Name] = sample
		}
	}
	return samples, nil
}

func (q question) ofPods(ctx context.Context, metric autoscalingv2.MetricIdentifier) (map[string]Sample, error) {
	values, err := q.custom(ctx, steps("pods", customv1beta2.AllObjects), metric, url.Values{"labelSelector": {q.pods.String()}})
	samples := map[string]Sample{}
	for _, v := range values {
		samples[v.DescribedObject.Name] = Sample{Value: v.Value}
	}
	return samples, err
}

func (q question) ofObject(ctx context.Context, source *autoscalingv2.ObjectMetricSource) (resource.Quantity, error) {
	described, err := resolve(q.served, source.DescribedObject)
	if err != nil {
		return resource.Quantity{}, err
	}
	path := steps(described.Name, source.DescribedObject.Name)
	if described.Name == cache.Namespaces.Resource {
		// Whatever its name, that is the autoscaler's own namespace: it may look into no other.
		path = "/metrics"
	}
	values, err := q.custom(ctx, path, source.Metric, url.Values{})
	if err != nil {
		return resource.Quantity{}, err
	}
	if len(values) != 1 {
		return resource.Quantity{}, fmt.Errorf("the custom metrics API returned %d values for one object", len(values))
	}
	return values[0].Value, nil
}

func (q question) custom(ctx context.Context, of string, metric autoscalingv2.MetricIdentifier, query url.Values) ([]customv1beta2.MetricValue, error) {
	if err := narrow(query, "metricLabelSelector", metric); err != nil {
		return nil, err
	}
	var list customv1beta2.MetricValueList
	err := q.fetch(ctx, customAPI, of+steps(metric.Name), query, &list)
	return list.Items, err
}

// external adds up the series that match.
func (q question) external(ctx context.Context, metric autoscalingv2.MetricIdentifier) (total resource.Quantity, err error) {
	query := url.Values{}
	if err := narrow(query, "labelSelector", metric); err != nil {
		return total, err
	}
	var list externalv1beta1.ExternalMetricValueList
	if err := q.fetch(ctx, externalAPI, steps(metric.Name), query, &list); err != nil {
		return total, err
	}
	if len(list.Items) == 0 {
		return total, errors.New("no metrics returned from external metrics API")
	}
	for _, series := range list.Items {
		total.Add(series.Value)
	}
	return total, nil
}

// narrow puts a metric's selector, if it has one, in a query.
func narrow(query url.Values, parameter string, metric autoscalingv2.MetricIdentifier) error {
	selector, err := metav1.LabelSelectorAsSelector(metric.Selector)
	if err != nil {
		return fmt.Errorf("the metric's selector is not valid: %w", err)
	}
	if text := selector.String(); text != "" {
		query.Set(parameter, text)
	}
	return nil
}
