package autoscaler

import (
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	source   events.Source = "horizontal-pod-autoscaler"
	rescaled string        = "SucceededRescale"
)

type (
	condition     = autoscalingv2.HorizontalPodAutoscalerCondition
	conditionType = autoscalingv2.HorizontalPodAutoscalerConditionType
)

func conditionOf(status *autoscalingv2.HorizontalPodAutoscalerStatus, kind conditionType) condition {
	for _, c := range status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (d *decision) set(kind conditionType, holds bool, reason, message string) {
	next := condition{
		Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: message,
		LastTransitionTime: metav1.NewTime(d.now), ObservedGeneration: d.status.ObservedGeneration,
	}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	if stored := conditionOf(&d.autoscaler.Status, kind); stored.Status == next.Status {
		next.LastTransitionTime = stored.LastTransitionTime
	}
	if i := slices.IndexFunc(d.status.Conditions, func(c condition) bool { return c.Type == kind }); i >= 0 {
		d.status.Conditions[i] = next
	} else {
		d.status.Conditions = append(d.status.Conditions, next)
	}
}

func (d *decision) warn(reason string, err error) {
	d.warnings = append(d.warnings, source.Warning(d.autoscaler, reason, "%v", err))
}

func (d *decision) fail(kind conditionType, reason, preface string, err error) {
	d.set(kind, false, reason, preface+err.Error())
	d.warn(reason, err)
}

// noteZero records whose doing it is that the target has no replicas. It wakes only from its own.
func (d *decision) noteZero(own bool) {
	if own {
		d.set(autoscalingv2.ScaledToZero, true, "ScaledToZero", "the HPA controller scaled the workload to zero")
	} else {
		d.set(autoscalingv2.ScaledToZero, false, "NotScaledToZero", "the HPA controller did not scale the workload to zero")
	}
}

// steps returns nothing if there is no news, unless remind asks for the warnings again. refused is
// called if the rescale is.
func (d *decision) steps(remind bool, refused func()) []reconcile.Step {
	if !d.rescales() {
		writes := d.report()
		if len(writes) > 0 || remind {
			writes = append(writes, d.warnings...)
		}
		if len(writes) == 0 {
			return nil
		}
		return []reconcile.Step{{Writes: writes}}
	}
	size, done, failed := d.status.DesiredReplicas, d.copy(), d.copy()
	done.status.LastScaleTime = new(metav1.NewTime(d.now))
	done.set(autoscalingv2.AbleToScale, true, rescaled, fmt.Sprint("the HPA controller was able to update the target scale to ", size))
	done.noteZero(size == 0)
	scale := client.Write{Verb: wherryv1.Verb_VERB_UPDATE, Ref: d.reading.Target, Subresource: "scale", Object: &autoscalingv1.Scale{
		ObjectMeta: d.reading.Scale.ObjectMeta, Spec: autoscalingv1.ScaleSpec{Replicas: size},
	}}
	told := source.Normal(d.autoscaler, "SuccessfulRescale", "New size: %d; reason: %s", size, d.why)
	return []reconcile.Step{{
		Writes: slices.Concat([]client.Write{scale, told}, done.report(), d.warnings),
		Refused: func(err error) []client.Write {
			refused()
			failed.set(autoscalingv2.AbleToScale, false, "FailedUpdateScale", "the HPA controller was unable to update the target scale: "+err.Error())
			return append(failed.report(), source.Warning(d.autoscaler, "FailedRescale", "New size: %d; reason: %s; error: %v", size, d.why, err))
		},
	}}
}

func (d *decision) copy() *decision {
	other := *d
	other.status = *d.status.DeepCopy()
	return &other
}

func (d *decision) report() []client.Write {
	if equality.Semantic.DeepEqual(d.status, d.autoscaler.Status) {
		return nil
	}
	next := d.autoscaler.DeepCopy()
	next.Status = d.status
	return []client.Write{client.UpdateStatus(next)}
}

// rescaleIn returns the rescale that the status of an autoscaler, which may be nil, was written with.
func rescaleIn(a *autoscaler) (rescale, bool) {
	if a == nil || a.Status.LastScaleTime == nil || conditionOf(&a.Status, autoscalingv2.AbleToScale).Reason != rescaled {
		return rescale{}, false
	}
	return rescale{a.Status.LastScaleTime.Time, a.Status.CurrentReplicas, a.Status.DesiredReplicas}, true
}
