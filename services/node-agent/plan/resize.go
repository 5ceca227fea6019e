package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/recipe"
)

// roomCheck is how often a deferred resize is judged again.
const roomCheck = time.Second

var resizable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// changed returns the resources in which a running container is not yet as its spec says. Only
// the status remembers a request that the kernel knows nothing of.
func (p *planner) changed(s slot) (names []corev1.ResourceName) {
	if !s.running() || s.ephemeral {
		return nil
	}
	for _, name := range resizable {
		had := s.reported.Resources
		if p.differsInKernel(s, name) || had != nil && s.reportsLatest() &&
			(!had.Requests[name].Equal(s.Resources.Requests[name]) || !had.Limits[name].Equal(s.Resources.Limits[name])) {
			names = append(names, name)
		}
	}
	return names
}

func (p *planner) differsInKernel(s slot, name corev1.ResourceName) bool {
	have, want := s.runs[0].Resources, recipe.Resources(p.Pod, *s.Container)
	if name == corev1.ResourceMemory {
		return have.Memory != want.Memory
	}
	// An engine that cannot weigh containers drops their shares. Too few, from an older agent, are no cause for a restart.
	return have.CPUQuota != want.CPUQuota || max(have.CPUShares, recipe.LeastCPUShares) != want.CPUShares && have.CPUShares != 0
}

// restartsToResize reports whether a running container's resizePolicy has it replaced.
func (p *planner) restartsToResize(s slot) bool {
	return slices.ContainsFunc(s.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		return policy.RestartPolicy == corev1.RestartContainer && slices.Contains(p.changed(s), policy.ResourceName)
	})
}

// endedBeforeResize reports whether a slot's latest run has ended, with other resources than the next will have.
func (p *planner) endedBeforeResize(s slot) bool {
	if !s.exited() || s.runs[0].Sandbox == "" {
		return false
	}
	return p.Stopping[s.runs[0].ID].Resized || slices.ContainsFunc(resizable, func(name corev1.ResourceName) bool { return p.differsInKernel(s, name) })
}

// resizing reports whether something has to be done before a container has its resources.
func (p *planner) resizing(s slot) bool {
	return p.restartsToResize(s) || slices.ContainsFunc(p.changed(s), func(name corev1.ResourceName) bool { return p.differsInKernel(s, name) })
}

func (p *planner) resizeInPlace(s slot) {
	run := s.runs[0]
	if _, stopping := p.Stopping[run.ID]; !stopping && p.resizing(s) && !p.restartsToResize(s) {
		p.do(Action{Task: Task{Resize, run.ID}, Container: run, Resources: recipe.Resources(p.Pod, *s.Container)})
	}
}

// describeResources says what the node has set aside for a container, and what is in force.
func (p *planner) describeResources(s slot, status *corev1.ContainerStatus) {
	status.AllocatedResources = s.Resources.Requests
	status.Resources = &corev1.ResourceRequirements{Requests: s.Resources.Requests, Limits: s.Resources.Limits}
	if p.resizing(s) && s.reported.Resources != nil {
		status.Resources = s.reported.Resources
	}
}

// describeResize adds the conditions of a resize to a status, and tells of their changes.
func (p *planner) describeResize(status *corev1.PodStatus) {
	resizing := slices.DeleteFunc(slices.Concat(p.inits, p.apps), func(s slot) bool { return !p.resizing(s) })
	if whole := p.Pod.Spec.Resources; whole != nil {
		status.AllocatedResources, status.Resources = Requests(p.Pod), whole
		if len(resizing) > 0 && p.Status.Resources != nil {
			status.Resources = p.Status.Resources
		}
	}
	if p.plan.Ending {
		return
	}
	tell := func(normal bool, reason, format string, args ...any) {
		p.plan.Events = append(p.plan.Events, Event{Normal: normal, Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	if hold := p.Hold; hold.Reason != "" {
		status.Conditions = append(status.Conditions, corev1.PodCondition{
			Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: hold.Reason, Message: hold.Message,
		})
		if before := find(p.Status.Conditions, corev1.PodResizePending); before.Reason != hold.Reason || before.ObservedGeneration != p.Pod.Generation {
			tell(false, "Resize"+hold.Reason, "Pod resize is %s: %s", hold.Reason, hold.Message)
		}
		if hold.Reason == corev1.PodReasonDeferred {
			p.before(p.now.Add(roomCheck))
		}
	}
	began := find(p.Status.Conditions, corev1.PodResizeInProgress).Type != ""
	if len(resizing) == 0 {
		if began {
			tell(true, "ResizeCompleted", "Pod resize completed")
		}
		return
	}
	if !began {
		tell(true, "ResizeStarted", "Pod resize started")
	}
	progress := condition(corev1.PodResizeInProgress, true, "", "")
	for _, s := range resizing {
		if failure, failed := p.Failures[Task{Resize, s.runs[0].ID}]; failed {
			progress.Reason, progress.Message = corev1.PodReasonError, failure.Message
		}
	}
	status.Conditions = append(status.Conditions, progress)
}
