// Package disruption marks the pods that the cluster, and not their owner, has chosen to end.
package disruption

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mark returns a copy of a pod that says why it is about to be deleted, so that a Job's
// podFailurePolicy can tell that from a fault of the pod's own.
func Mark(pod *corev1.Pod, reason, message string, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Conditions = append(
		slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }),
		corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message,
			ObservedGeneration: pod.Generation, LastTransitionTime: metav1.NewTime(now),
		})
	return pod
}
