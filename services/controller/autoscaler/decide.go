package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/readings"
	"wherry.dev/wherry/services/internal/client"
)

// facts are all that a decision depends on.
type facts struct {
	autoscaler *autoscaler
	reading    readings.Reading
	pods       []*corev1.Pod
	// rivals are the other autoscalers that select any of the pods.
	rivals  []string
	history history
	now     time.Time
}

// decision has the status to report, and the history to decide with next time.
type decision struct {
	facts
	status autoscalingv2.HorizontalPodAutoscalerStatus
	// why is the reason for a rescale, and empty if there is to be none.
	why      string
	warnings []client.Write
}

func (d *decision) rescales() bool { return d.why != "" }

func decide(f facts) *decision {
	d := &decision{facts: f, status: *f.autoscaler.Status.DeepCopy()}
	d.status.ObservedGeneration = new(f.autoscaler.Generation)
	if err := f.reading.Err; err != nil {
		d.fail(autoscalingv2.AbleToScale, "FailedGetScale", "the HPA controller was unable to get the target's current scale: ", err)
		return d
	}
	spec, current := f.autoscaler.Spec, f.reading.Scale.Spec.Replicas
	d.set(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the HPA controller was able to get the target's current scale")
	d.status.CurrentReplicas, d.status.DesiredReplicas, d.status.CurrentMetrics = current, current, nil
	// With no history, the present size stands for it. So a restart shortens no window.
	if len(d.history.recommendations) == 0 {
		d.history = d.history.withRecommendation(recommendation{f.now, current})
	}
	asleep := conditionOf(&d.status, autoscalingv2.ScaledToZero).Status == corev1.ConditionTrue
	if asleep && current > 0 {
		d.noteZero(false)
	}
	switch {
	case current == 0 && !asleep:
		d.set(autoscalingv2.ScalingActive, false, "ScalingDisabled", "scaling is disabled since the replica count of the target is zero")
	case current > spec.MaxReplicas:
		d.status.DesiredReplicas, d.why = spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas"
	case current < *spec.MinReplicas:
		d.status.DesiredReplicas, d.why = *spec.MinReplicas, "Current number of replicas below Spec.MinReplicas"
	default:
		d.followMetrics(current)
	}
	return d
}

func (d *decision) followMetrics(current int32) {
	if _, err := d.reading.Selector(); err != nil {
		d.fail(autoscalingv2.ScalingActive, "InvalidSelector", "", err)
		return
	}
	if len(d.rivals) > 0 {
		d.fail(autoscalingv2.ScalingActive, "AmbiguousSelector", "", fmt.Errorf(
			"pods by selector %s are controlled by multiple HPAs: %s and %v; keep one", d.reading.Scale.Status.Selector, d.autoscaler.Name, d.rivals))
		return
	}
	highest, ok := d.weighMetrics(current)
	if !ok {
		return
	}
	d.set(autoscalingv2.ScalingActive, true, "ValidMetricFound", "the HPA was able to successfully calculate a replica count from "+highest.metric)
	switch d.status.DesiredReplicas = d.limit(current, d.stabilize(current, highest.replicas)); {
	case d.status.DesiredReplicas > current:
		d.why = highest.metric + " above target"
	case d.status.DesiredReplicas < current:
		d.why = "All metrics below target"
	}
}

// weighMetrics returns the highest proposal. While any metric is unknown the target may grow, and
// may not shrink.
func (d *decision) weighMetrics(current int32) (highest proposal, ok bool) {
	var firstFault error
	var firstReason string
	faults := 0
	for i, spec := range d.autoscaler.Spec.Metrics {
		p, err := d.propose(spec, d.reading.Metrics[i])
		d.status.CurrentMetrics = append(d.status.CurrentMetrics, p.status)
		if err != nil {
			reason := "FailedGet" + string(spec.Type) + "Metric"
			d.warn(reason, err)
			faults, firstFault, firstReason = faults+1, cmp.Or(firstFault, err), cmp.Or(firstReason, reason)
		} else if !ok || p.replicas > highest.replicas {
			highest, ok = p, true
		}
	}
	if faults == 0 || ok && highest.replicas >= current {
		return highest, ok
	}
	d.set(autoscalingv2.ScalingActive, false, firstReason, "the HPA was unable to compute the replica count: "+firstFault.Error())
	d.warn("FailedComputeMetricsReplicas", fmt.Errorf("invalid metrics (%d invalid out of %d), first error is: %w", faults, len(d.autoscaler.Spec.Metrics), firstFault))
	return highest, false
}

func selectsAny(selector labels.Selector, pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
}
