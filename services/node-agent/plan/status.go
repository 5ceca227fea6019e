package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const deadlineExceeded = "DeadlineExceeded"

// passing are the agent's conditions that a status has only while they matter.
var passing = []corev1.PodConditionType{corev1.PodResizePending, corev1.PodResizeInProgress, corev1.AllContainersRestarting}

// status is the part of the pod's status that the agent owns. Merge adds the rest.
func (p *planner) status() corev1.PodStatus {
	status := corev1.PodStatus{
		ObservedGeneration: p.Pod.Generation, Phase: p.phase(),
		Reason: p.Status.Reason, Message: p.Status.Message,
		StartTime: cmp.Or(p.Status.StartTime, new(stored(p.now))),
		HostIP:    p.HostIP.String(), HostIPs: []corev1.HostIP{{IP: p.HostIP.String()}},
		InitContainerStatuses: p.containerStatuses(p.inits), ContainerStatuses: p.containerStatuses(p.apps),
		EphemeralContainerStatuses: p.containerStatuses(p.ephemerals),
	}
	switch {
	case p.sandboxWorks():
		status.PodIP = p.Found.Sandbox.Address.String()
	case p.plan.Ending:
		status.PodIP = p.Status.PodIP
	}
	if status.PodIP != "" {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if p.overdue() && status.Reason != deadlineExceeded {
		status.Reason, status.Message = deadlineExceeded, "Pod was active on the node longer than the specified deadline"
		p.plan.Events = append(p.plan.Events, Event{Reason: status.Reason, Message: status.Message})
	}
	status.Conditions = p.conditions(status)
	p.describeResize(&status)
	p.describeRound(&status)
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = p.Pod.Generation
	}
	return status
}

func (p *planner) phase() corev1.PodPhase {
	over := p.plan.Ending && p.quiet()
	switch {
	case p.finalPhase() != "":
		return p.finalPhase()
	case over && !p.overdue() && every(p.apps, slot.succeeded):
		return corev1.PodSucceeded
	case over:
		return corev1.PodFailed
	case every(p.apps, slot.ran):
		return corev1.PodRunning
	}
	return corev1.PodPending
}

func (p *planner) conditions(status corev1.PodStatus) []corev1.PodCondition {
	sandbox := condition(corev1.PodReadyToStartContainers, p.sandboxWorks(), "", "")

	var unfinished, serving []corev1.ContainerStatus
	for i, c := range status.InitContainerStatuses {
		if p.inits[i].sidecar {
			serving = append(serving, c)
		}
		if !p.inits[i].sidecar || !*c.Started {
			unfinished = append(unfinished, c)
		}
	}
	incomplete := unready(unfinished)
	initialized := condition(corev1.PodInitialized, incomplete == "" || slices.ContainsFunc(p.apps, slot.ran),
		"ContainersNotInitialized", "containers with incomplete status: ["+incomplete+"]")

	waiting := unready(append(serving, status.ContainerStatuses...))
	containers := condition(corev1.ContainersReady, waiting == "", "ContainersNotReady", "containers with unready status: ["+waiting+"]")
	switch status.Phase {
	case corev1.PodSucceeded:
		containers = condition(corev1.ContainersReady, false, "PodCompleted", "")
		initialized.Reason = "PodCompleted"
	case corev1.PodFailed:
		containers = condition(corev1.ContainersReady, false, "PodFailed", "")
	default:
	}

	ready := containers
	ready.Type = corev1.PodReady
	if closed := p.closedGates(); ready.Status == corev1.ConditionTrue && closed != "" {
		ready = condition(corev1.PodReady, false, "ReadinessGatesNotReady", closed)
	}
	return []corev1.PodCondition{sandbox, initialized, ready, containers, condition(corev1.PodScheduled, true, "", "")}
}

func condition(kind corev1.PodConditionType, holds bool, reason, message string) corev1.PodCondition {
	if holds {
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
	}
	return corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: message}
}

func unready(statuses []corev1.ContainerStatus) string {
	var names []string
	for _, status := range statuses {
		if !status.Ready {
			names = append(names, status.Name)
		}
	}
	return strings.Join(names, " ")
}

func (p *planner) closedGates() string {
	var closed []string
	for _, gate := range p.Pod.Spec.ReadinessGates {
		if find(p.Pod.Status.Conditions, gate.ConditionType).Status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\"", gate.ConditionType))
		}
	}
	return strings.Join(closed, ", ")
}

func find(conditions []corev1.PodCondition, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Merge lays a plan's status over the stored one. It keeps what others have written, and dates
// the conditions that change.
func Merge(current, planned corev1.PodStatus, now time.Time) corev1.PodStatus {
	merged := current
	merged.ObservedGeneration, merged.Phase, merged.StartTime = planned.ObservedGeneration, planned.Phase, planned.StartTime
	merged.Reason, merged.Message = cmp.Or(planned.Reason, current.Reason), cmp.Or(planned.Message, current.Message)
	merged.HostIP, merged.HostIPs, merged.PodIP, merged.PodIPs = planned.HostIP, planned.HostIPs, planned.PodIP, planned.PodIPs
	merged.InitContainerStatuses, merged.ContainerStatuses = planned.InitContainerStatuses, planned.ContainerStatuses
	merged.EphemeralContainerStatuses = planned.EphemeralContainerStatuses
	merged.AllocatedResources, merged.Resources = planned.AllocatedResources, planned.Resources
	merged.Conditions = nil
	for _, c := range current.Conditions {
		if find(planned.Conditions, c.Type).Type == "" && !slices.Contains(passing, c.Type) {
			merged.Conditions = append(merged.Conditions, c)
		}
	}
	for _, c := range planned.Conditions {
		c.LastTransitionTime = stored(now)
		if before := find(current.Conditions, c.Type); before.Status == c.Status {
			c.LastTransitionTime = before.LastTransitionTime
		}
		merged.Conditions = append(merged.Conditions, c)
	}
	return merged
}
