package warden

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	evicted  = "Evicted"
	rejected = "Pod was rejected: "
)

// Verdict is why a node will not run a pod, or not any longer. Its zero value lets the pod run.
type Verdict struct {
	Reason, Message string
	// Disruption means that the node is to blame rather than the pod, which a Job may go by.
	Disruption bool
}

// Stands reports whether the pod must end.
func (v Verdict) Stands() bool { return v.Reason != "" }

// Recorded returns the verdict that a status tells of, so that a restart reprieves nobody.
func Recorded(status corev1.PodStatus) Verdict {
	if status.Reason != evicted && !strings.HasPrefix(status.Message, rejected) {
		return Verdict{}
	}
	return Verdict{Reason: status.Reason, Message: status.Message}
}

// Over returns the status of a pod that is being ended, as the verdict colours it.
func (v Verdict) Over(status corev1.PodStatus) corev1.PodStatus {
	if !v.Stands() {
		return status
	}
	if strings.HasPrefix(v.Message, rejected) {
		// Clients would show a waiting container in place of the reason.
		return corev1.PodStatus{
			ObservedGeneration: status.ObservedGeneration, StartTime: status.StartTime,
			Phase: corev1.PodFailed, Reason: v.Reason, Message: v.Message,
		}
	}
	status.Reason, status.Message, status.Conditions = v.Reason, v.Message, slices.Clone(status.Conditions)
	// A program that exits with 0 when it is told to stop has still not done its work.
	if status.Phase == corev1.PodSucceeded {
		status.Phase = corev1.PodFailed
	}
	for i, c := range status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.ContainersReady {
			status.Conditions[i].Status, status.Conditions[i].Reason = corev1.ConditionFalse, "PodFailed"
		}
	}
	if v.Disruption {
		status.Conditions = append(status.Conditions, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet,
			Message: v.Message, ObservedGeneration: status.ObservedGeneration,
		})
	}
	return status
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// static reports whether a pod stands for one that the node runs on its own account.
func static(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// critical reports whether a pod is one that a node keeps whatever the pressure.
func critical(pod *corev1.Pod) bool {
	const systemCritical = 2_000_000_000
	return static(pod) || pod.Spec.Priority != nil && *pod.Spec.Priority >= systemCritical
}
