package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/disruption"
	"wherry.dev/wherry/services/scheduler/placement"
)

func binding(pod *corev1.Pod, node string) []client.Write {
	return []client.Write{
		client.Bind(pod, node),
		event(pod, corev1.EventTypeNormal, "Scheduled", fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, node)),
	}
}

// awaitVolumes records the choice of a pod's volumes, and the node that they were chosen for.
func awaitVolumes(pod *corev1.Pod, node string, changed []cache.Object) (writes []client.Write) {
	for _, object := range changed {
		writes = append(writes, client.Update(object))
	}
	if pod.Status.NominatedNodeName != node {
		next := pod.DeepCopy()
		next.Status.NominatedNodeName = node
		writes = append(writes, client.UpdateStatus(next))
	}
	return writes
}

func evictions(pod *corev1.Pod, preemption placement.Preemption, now time.Time) (writes []client.Write) {
	for _, victim := range preemption.Victims {
		writes = append(writes,
			client.UpdateStatus(disruption.Mark(victim, corev1.PodReasonPreemptionByScheduler, corev1.DefaultSchedulerName+": preempting to accommodate a higher priority pod", now)),
			client.Delete(cache.RefOf(victim), *metav1.NewPreconditionDeleteOptions(string(victim.UID))),
			event(victim, corev1.EventTypeNormal, "Preempted", fmt.Sprintf("Preempted by pod %s on node %s", pod.UID, preemption.Node)))
	}
	if len(writes) > 0 {
		// Nobody is evicted for a pod that has gone, or changed, since the plan was made.
		writes = append(writes, client.Patch(cache.RefOf(pod), fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, pod.ResourceVersion)).On("status"))
	}
	return writes
}

// unschedulable returns the writes that say why a pod has no node, and where room is being made
// for it, unless it says so already.
func unschedulable(pod *corev1.Pod, nominated, why string, now time.Time) []client.Write {
	return unscheduled(pod, corev1.PodReasonUnschedulable, nominated, why, now)
}

// rejected reports that a pod's writes were refused. The condition keeps its first message, since a
// new one would bring another plan and defeat the back-off.
func rejected(pod *corev1.Pod, refusal error, now time.Time) []client.Write {
	why := "Binding rejected: " + refusal.Error()
	if wasRejected(pod) {
		return []client.Write{failed(pod, why)}
	}
	return unscheduled(pod, corev1.PodReasonSchedulerError, pod.Status.NominatedNodeName, why, now)
}

func wasRejected(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonSchedulerError
	})
}

func unscheduled(pod *corev1.Pod, reason, nominated, why string, now time.Time) []client.Write {
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: why,
		ObservedGeneration: pod.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	var others []corev1.PodCondition
	for _, old := range pod.Status.Conditions {
		switch {
		case old.Type != condition.Type:
			others = append(others, old)
		case old.Status == condition.Status && old.Reason == condition.Reason && old.Message == why && pod.Status.NominatedNodeName == nominated:
			return nil
		case old.Status == condition.Status && !old.LastTransitionTime.IsZero():
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	next := pod.DeepCopy()
	next.Status.Conditions, next.Status.NominatedNodeName = slices.Concat(others, []corev1.PodCondition{condition}), nominated
	return []client.Write{client.UpdateStatus(next), failed(pod, why)}
}

func failed(pod *corev1.Pod, why string) client.Write {
	return event(pod, corev1.EventTypeWarning, "FailedScheduling", why)
}

func event(pod *corev1.Pod, severity, reason, message string) client.Write {
	return client.Record(client.Event{
		About: pod, Source: corev1.EventSource{Component: corev1.DefaultSchedulerName}, Type: severity, Reason: reason, Message: message,
	})
}
