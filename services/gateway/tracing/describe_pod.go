package tracing

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/trace"
)

// describePod can find several things in one write, since an agent stores only a pod's latest status.
func describePod(before, after *corev1.Pod) (said []news) {
	if before.Spec.NodeName == "" && after.Spec.NodeName != "" {
		said = append(said, news{verb: trace.Bound, summary: "bound to " + after.Spec.NodeName})
	}
	earlier := map[string]corev1.ContainerStatus{}
	for _, container := range containersOf(before) {
		earlier[container.Name] = container
	}
	for _, container := range containersOf(after) {
		said = append(said, describeContainer(earlier[container.Name], container)...)
	}
	switch gain := []string{"pod " + string(after.UID)}; {
	case after.DeletionTimestamp != nil:
	case isReady(after) && !isReady(before):
		said = append(said, news{verb: trace.Ready, summary: "ready at " + after.Status.PodIP, gains: gain})
	case after.Status.Phase == corev1.PodSucceeded && before.Status.Phase != corev1.PodSucceeded:
		said = append(said, news{verb: trace.Completed, summary: "completed", gains: gain})
	case isReady(before) && !isReady(after):
		said = append(said, news{verb: trace.Unready, summary: "no longer ready"})
	}
	if len(said) == 0 {
		return []news{{verb: trace.Status, summary: "is " + string(after.Status.Phase), minor: true}}
	}
	return said
}

func describeContainer(before, after corev1.ContainerStatus) (said []news) {
	started, exited := news{verb: trace.Started, summary: "started container " + after.Name}, news{verb: trace.Exited}
	end, earlierEnd := lastEnd(after), lastEnd(before)
	ended := end != nil && (earlierEnd == nil || earlierEnd.ContainerID != end.ContainerID || !earlierEnd.FinishedAt.Equal(&end.FinishedAt))
	if ended {
		exited.summary = fmt.Sprintf("container %s exited with code %d", after.Name, end.ExitCode)
		if end.Reason != "" && end.Reason != "Error" && end.Reason != "Completed" {
			exited.summary += " (" + end.Reason + ")"
		}
		// A short run can begin and end between two statuses.
		if before.State.Running == nil && after.State.Running == nil && !end.StartedAt.IsZero() && end.Reason != "StartError" {
			said = append(said, started)
		}
		said = append(said, exited)
	}
	if after.State.Running != nil && (before.State.Running == nil || ended) {
		said = append(said, started)
	}
	return said
}

func lastEnd(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
