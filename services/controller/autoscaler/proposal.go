package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/controller/readings"
)

const (
	// defaultTolerance, like every value here, is in thousandths, which floats hold exactly.
	defaultTolerance = 100
	// largest is where values stop. It leaves room to add up a million of them.
	largest = 1e24
)

// proposal is the size that one metric asks for.
type proposal struct {
	replicas int32
	// metric names it as conditions and Events do.
	metric string
	status autoscalingv2.MetricStatus
}

// propose returns an empty proposal with any error, which shows in the status as an unknown value.
func (f facts) propose(spec autoscalingv2.MetricSpec, got readings.Metric) (p proposal, err error) {
	p.status.Type = spec.Type
	var current autoscalingv2.MetricValueStatus
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType:
		s := spec.Resource
		p.metric = fmt.Sprint(s.Name, " resource", unitOf(s.Target))
		p.replicas, current, err = f.perPod(got.Pods, perPod{s.Target, s.Name, ""})
		p.status.Resource = &autoscalingv2.ResourceMetricStatus{Name: s.Name, Current: current}
	case autoscalingv2.ContainerResourceMetricSourceType:
		s := spec.ContainerResource
		p.metric = fmt.Sprint(s.Name, " container resource", unitOf(s.Target))
		p.replicas, current, err = f.perPod(got.Pods, perPod{s.Target, s.Name, s.Container})
		p.status.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: s.Name, Container: s.Container, Current: current}
	case autoscalingv2.PodsMetricSourceType:
		s := spec.Pods
		p.metric = "pods metric " + s.Metric.Name
		p.replicas, current, err = f.perPod(got.Pods, perPod{MetricTarget: s.Target})
		p.status.Pods = &autoscalingv2.PodsMetricStatus{Metric: s.Metric, Current: current}
	case autoscalingv2.ObjectMetricSourceType:
		s := spec.Object
		p.metric = s.DescribedObject.Kind + " metric " + s.Metric.Name
		p.replicas, current, err = f.overall(got.Total, s.Target)
		p.status.Object = &autoscalingv2.ObjectMetricStatus{Metric: s.Metric, DescribedObject: s.DescribedObject, Current: current}
	case autoscalingv2.ExternalMetricSourceType:
		s := spec.External
		p.metric = "external metric " + s.Metric.Name
		p.replicas, current, err = f.overall(got.Total, s.Target)
		p.status.External = &autoscalingv2.ExternalMetricStatus{Metric: s.Metric, Current: current}
	}
	if err = cmp.Or(got.Err, err); err != nil {
		return proposal{}, fmt.Errorf("failed to get %s: %w", p.metric, err)
	}
	return p, nil
}

func unitOf(target autoscalingv2.MetricTarget) string {
	if target.AverageValue == nil {
		return " utilization (percentage of request)"
	}
	return ""
}

// overall is for a metric that has one value, however many pods there are.
func (f facts) overall(total resource.Quantity, target autoscalingv2.MetricTarget) (int32, autoscalingv2.MetricValueStatus, error) {
	value, current := thousandths(total), f.reading.Scale.Spec.Replicas
	if target.AverageValue != nil && (target.Value == nil || target.Type == autoscalingv2.AverageValueMetricType) {
		each, running := thousandths(*target.AverageValue), float64(f.reading.Scale.Status.Replicas)
		status := autoscalingv2.MetricValueStatus{AverageValue: quantity(math.Ceil(value/max(1, running)), total.Format)}
		if current > 0 && f.tolerates(value, each*float64(current)) {
			return current, status, nil
		}
		return whole(value / each), status, nil
	}
	wanted, status := thousandths(*target.Value), autoscalingv2.MetricValueStatus{Value: quantity(value, total.Format)}
	switch {
	case current == 0:
		return whole(value / wanted), status, nil
	case f.tolerates(value, wanted):
		return current, status, nil
	case len(f.pods) == 0:
		return 0, status, errors.New("no pods returned by selector while calculating replica count")
	}
	var ready float64
	for _, pod := range f.pods {
		if pods.Active(pod) && pods.Ready(pod) {
			ready++
		}
	}
	return toward(current, whole(value*ready/wanted), value > wanted), status, nil
}

// toward never lets a metric above its target take pods away, nor one below it add any. Either
// would happen when the pods that count are not as many as the replicas.
func toward(current, proposed int32, above bool) int32 {
	if above {
		return max(current, proposed)
	}
	return min(current, proposed)
}

// tolerates reports whether a value is too near its target to act on.
func (f facts) tolerates(value, target float64) bool {
	up, down := f.rules()
	return value*1000 <= target*(1000+toleranceOf(up)) && value*1000 >= target*(1000-toleranceOf(down))
}

func toleranceOf(rules autoscalingv2.HPAScalingRules) float64 {
	if rules.Tolerance == nil {
		return defaultTolerance
	}
	return thousandths(*rules.Tolerance)
}

func thousandths(q resource.Quantity) float64 {
	if rough := q.AsApproximateFloat64() * 1000; math.Abs(rough) > math.MaxInt64/2 {
		return max(-largest, min(rough, largest))
	}
	return float64(q.MilliValue())
}

func quantity(thousandths float64, format resource.Format) *resource.Quantity {
	const most = math.MaxInt64 / 2
	if math.Abs(thousandths) > most {
		return resource.NewQuantity(int64(max(-most, min(thousandths/1000, most))), format)
	}
	return resource.NewMilliQuantity(int64(thousandths), format)
}
