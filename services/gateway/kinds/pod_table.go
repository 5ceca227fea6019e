package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

var podColumns = columns{
	nameColumn,
	text("Ready", "How many of the pod's containers are ready."),
	text("Status", "The state of the pod, or of the container that holds it back."),
	text("Restarts", "How often the containers have restarted, and when one last did."),
	ageColumn,
	wide(text("IP", "The pod's address.")),
	wide(text("Node", "The node that the pod is bound to.")),
	wide(text("Nominated Node", "The node on which room is being made for the pod.")),
	wide(text("Readiness Gates", "How many of the pod's readiness gates are open.")),
}

// PodStatus returns what `kubectl get pods` shows under STATUS.
func PodStatus(p *corev1.Pod) string { return fmt.Sprint(podCells(p)[2]) }

func podCells(p *corev1.Pod) []any {
	sidecars := map[string]bool{}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; podspec.IsSidecar(c) {
			sidecars[c.Name] = true
		}
	}
	// Once the pod has been initialized, only the containers that stay count.
	counted, status := initProgress(p, sidecars)
	ready := 0
	for _, c := range counted {
		ready += check.Count(sidecars[c.Name] && ptr.Deref(c.Started, false) && c.Ready)
	}
	if status == "" || podHas(p, corev1.PodInitialized) {
		counted = slices.DeleteFunc(slices.Clone(counted), func(c corev1.ContainerStatus) bool { return !sidecars[c.Name] })
		counted = append(counted, p.Status.ContainerStatuses...)
		serving, trouble := mainProgress(p)
		ready += serving
		status = cmp.Or(trouble, status, podPhase(p))
	}
	switch {
	case p.DeletionTimestamp != nil && p.Status.Reason == "NodeLost":
		status = "Unknown"
	case p.DeletionTimestamp != nil && !podFinished(p):
		status = "Terminating"
	}
	return []any{
		p.Name, fmt.Sprintf("%d/%d", ready, len(p.Spec.Containers)+len(sidecars)), status, restarts(counted), age(p),
		cmp.Or(p.Status.PodIP, none), cmp.Or(p.Spec.NodeName, none), cmp.Or(p.Status.NominatedNodeName, none), readinessGates(p),
	}
}

func podPhase(p *corev1.Pod) string {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonSchedulingGated {
			return c.Reason
		}
	}
	return cmp.Or(p.Status.Reason, string(p.Status.Phase))
}

// initProgress returns the init containers that the pod has reached, and the state of the last if
// the pod is waiting for it.
func initProgress(p *corev1.Pod, sidecars map[string]bool) (reached []corev1.ContainerStatus, status string) {
	for i, c := range p.Status.InitContainerStatuses {
		switch ended, waiting := c.State.Terminated, c.State.Waiting; {
		case ended != nil && ended.ExitCode == 0, sidecars[c.Name] && ptr.Deref(c.Started, false):
			continue
		case ended != nil:
			status = endReason(ended)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			status = waiting.Reason
		default:
			status = fmt.Sprintf("%d/%d", i, len(p.Spec.InitContainers))
		}
		return p.Status.InitContainerStatuses[:i+1], "Init:" + status
	}
	return p.Status.InitContainerStatuses, ""
}

// mainProgress counts the main containers that serve, and returns the state of the first that is
// waiting or has ended.
func mainProgress(p *corev1.Pod) (ready int, status string) {
	var failure string
	for _, c := range p.Status.ContainerStatuses {
		switch ended, waiting := c.State.Terminated, c.State.Waiting; {
		case waiting != nil && waiting.Reason != "":
			status = cmp.Or(status, waiting.Reason)
		case ended != nil:
			status = cmp.Or(status, endReason(ended))
			if ended.ExitCode != 0 {
				failure = cmp.Or(failure, endReason(ended))
			}
		case c.Ready && c.State.Running != nil:
			ready++
		}
	}
	// One container that has completed does not speak for the others.
	switch {
	case status != "Completed":
	case ready > 0 && podHas(p, corev1.PodReady):
		status = "Running"
	case failure != "":
		status = failure
	case ready > 0:
		status = "NotReady"
	}
	return ready, status
}

func endReason(ended *corev1.ContainerStateTerminated) string {
	if ended.Signal != 0 {
		return cmp.Or(ended.Reason, fmt.Sprintf("Signal:%d", ended.Signal))
	}
	return cmp.Or(ended.Reason, fmt.Sprintf("ExitCode:%d", ended.ExitCode))
}

func restarts(containers []corev1.ContainerStatus) string {
	var count int
	var last time.Time
	for _, c := range containers {
		count += int(c.RestartCount)
		if ended := c.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt.Time
		}
	}
	if count == 0 || last.IsZero() {
		return strconv.Itoa(count)
	}
	return fmt.Sprintf("%d (%s ago)", count, since(last))
}

func readinessGates(p *corev1.Pod) string {
	if len(p.Spec.ReadinessGates) == 0 {
		return none
	}
	open := 0
	for _, gate := range p.Spec.ReadinessGates {
		open += check.Count(podHas(p, gate.ConditionType))
	}
	return fmt.Sprintf("%d/%d", open, len(p.Spec.ReadinessGates))
}

func podHas(p *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
