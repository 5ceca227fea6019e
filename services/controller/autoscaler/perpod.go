package autoscaler

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/controller/readings"
)

const (
	// For warmUp after its start, a pod's CPU counts only if it was ready for the whole of the sample.
	warmUp = 5 * time.Minute
	// A pod whose readiness last changed within firstVerdict of its start has never been ready.
	firstVerdict = 30 * time.Second
)

// perPod is the target of a metric that each pod has. resource is empty for a custom one.
type perPod struct {
	autoscalingv2.MetricTarget
	resource  corev1.ResourceName
	container string
}

// tally adds up some pods. Their weight is what they request if the target is a utilization, and
// otherwise their number.
type tally struct{ pods, used, weight float64 }

func (t tally) plus(other tally) tally {
	return tally{t.pods + other.pods, t.used + other.used, t.weight + other.weight}
}

// level is in the unit of the target: whole percents, or thousandths for each pod.
func (m perPod) level(t tally) float64 {
	if m.AverageValue == nil {
		return math.Floor(t.used * 100 / t.weight)
	}
	return math.Floor(t.used / t.weight)
}

func (m perPod) target() float64 {
	if m.AverageValue == nil {
		return float64(*m.AverageUtilization)
	}
	return thousandths(*m.AverageValue)
}

// assumed is what pods without a figure are taken to use, when that keeps others from being removed.
func (m perPod) assumed(weight float64) float64 {
	if m.AverageValue == nil {
		return weight * max(100, m.target()) / 100
	}
	return weight * m.target()
}

func (f facts) perPod(samples map[string]readings.Sample, m perPod) (replicas int32, status autoscalingv2.MetricValueStatus, err error) {
	measured, missing, unready, err := f.group(samples, m)
	if err != nil {
		return 0, status, err
	}
	format := resource.DecimalSI
	average := math.Floor(measured.used / measured.pods)
	if m.resource == corev1.ResourceMemory {
		format, average = resource.BinarySI, math.Floor(average/1000)*1000
	}
	level, target, current := m.level(measured), m.target(), f.reading.Scale.Spec.Replicas
	if status.AverageValue = quantity(average, format); m.AverageValue == nil {
		status.AverageUtilization = new(whole(level))
	}

	// The other pods are taken to use whatever argues against a change.
	above, all := level > target, measured
	if above {
		all = all.plus(missing).plus(unready)
	} else {
		missing.used = m.assumed(missing.weight)
		all = all.plus(missing)
	}
	if level = m.level(all); f.tolerates(level, target) || above != (level > target) {
		return current, status, nil
	}
	return toward(current, whole(level*all.pods/target), above), status, nil
}

// group leaves out the pods that have ended or are about to.
func (f facts) group(samples map[string]readings.Sample, m perPod) (measured, missing, unready tally, err error) {
	for _, pod := range f.pods {
		if !pods.Active(pod) {
			continue
		}
		one := tally{pods: 1, weight: 1}
		if m.AverageValue == nil {
			if one.weight, err = m.requestOf(pod); err != nil {
				return measured, missing, unready, err
			}
		}
		switch sample, known := samples[pod.Name]; {
		case pod.Status.Phase == corev1.PodPending || known && m.resource == corev1.ResourceCPU && f.starting(pod, sample):
			unready = unready.plus(one)
		case !known:
			missing = missing.plus(one)
		default:
			one.used = thousandths(sample.Value)
			measured = measured.plus(one)
		}
	}
	switch {
	case measured.pods+missing.pods+unready.pods == 0:
		err = errors.New("no pods returned by selector while calculating replica count")
	case measured.pods == 0:
		err = errors.New("did not receive metrics for targeted pods (pods might be unready)")
	case measured.weight == 0:
		err = fmt.Errorf("the pods request no %s, so their use is no percentage of that", m.resource)
	}
	return measured, missing, unready, err
}

// starting reports whether a sample may show the work of a start, and not that of the load.
func (f facts) starting(pod *corev1.Pod, sample readings.Sample) bool {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if i < 0 || pod.Status.StartTime == nil {
		return true
	}
	started, changed := pod.Status.StartTime.Time, pod.Status.Conditions[i].LastTransitionTime.Time
	unready := pod.Status.Conditions[i].Status == corev1.ConditionFalse
	if f.now.Sub(started) < warmUp {
		return unready || sample.Since.Before(changed)
	}
	return unready && changed.Sub(started) < firstVerdict
}

func (m perPod) requestOf(pod *corev1.Pod) (total float64, err error) {
	if request, ok := ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{}).Requests[m.resource]; ok && m.container == "" {
		return thousandths(request), nil
	}
	found := false
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		lasts := i < len(pod.Spec.Containers) || ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if !lasts || m.container != "" && c.Name != m.container {
			continue
		}
		request, ok := c.Resources.Requests[m.resource]
		if !ok {
			return 0, fmt.Errorf("missing request for %s in container %s of Pod %s", m.resource, c.Name, pod.Name)
		}
		total, found = total+thousandths(request), true
	}
	if !found {
		return 0, fmt.Errorf("container %s not found in Pod %s", m.container, pod.Name)
	}
	return total, nil
}
