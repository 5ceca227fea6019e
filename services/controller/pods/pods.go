// Package pods is what several controllers ask about a pod, and do to one.
package pods

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Finished reports whether all of a pod's containers have stopped for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Active reports whether a pod runs or is going to, and so counts as a replica.
func Active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }

// Ready reports whether a pod can serve.
func Ready(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// ReadySince returns when a pod became ready, and false if it is not.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// AvailableIn returns how much longer a pod must stay ready to have been so for minReadySeconds,
// which is 0 if it has. It returns false if the pod is not ready.
func AvailableIn(pod *corev1.Pod, minReadySeconds int32, now time.Time) (time.Duration, bool) {
	since, ready := ReadySince(pod)
	if !ready || minReadySeconds == 0 {
		return 0, ready
	}
	return max(0, since.Add(time.Duration(minReadySeconds)*time.Second).Sub(now)), true
}
