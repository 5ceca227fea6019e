package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// LeastGrace is the time that a container has after its stop signal, however late that came.
const LeastGrace = 2 * time.Second

func (p *planner) deleted() bool { return !p.Deadline.IsZero() }

// overdue reports whether the pod has outlived its activeDeadlineSeconds.
func (p *planner) overdue() bool {
	limit, since := p.Pod.Spec.ActiveDeadlineSeconds, p.Status.StartTime
	if limit == nil || since == nil || p.finalPhase() != "" {
		return false
	}
	return !p.before(since.Add(time.Duration(*limit) * time.Second))
}

// finalPhase is the phase that the pod has already ended in, if any. There is no way back from it.
func (p *planner) finalPhase() corev1.PodPhase {
	for _, phase := range []corev1.PodPhase{p.Pod.Status.Phase, p.Status.Phase} {
		if phase == corev1.PodSucceeded || phase == corev1.PodFailed {
			return phase
		}
	}
	return ""
}

// outcome is the phase of a pod that has run its course, and empty for any other.
func (p *planner) outcome() corev1.PodPhase {
	switch {
	case p.finalPhase() != "":
		return p.finalPhase()
	case slices.ContainsFunc(p.inits, func(s slot) bool { return p.settled(s) && !s.succeeded() }):
		return corev1.PodFailed
	case !every(p.apps, p.settled):
		return ""
	case every(p.apps, slot.succeeded):
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

// quiet reports whether nothing of the pod runs or is about to.
func (p *planner) quiet() bool {
	return !p.anyRunning() && !p.busy(Start, Reserve, RunSandbox, WireSandbox)
}

// end plans for a pod that should stop: drain, stop the containers, and remove the sandbox. The
// containers themselves stay until the pod is deleted, for their logs.
func (p *planner) end() {
	if p.anyRunning() && p.deleted() && !p.Drained && p.sandboxWorks() && p.before(p.Deadline) {
		p.do(Action{Task: Task{Verb: Drain}})
		return
	}
	deadline := p.Deadline
	if !p.deleted() {
		grace := ptr.Deref(p.Pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		deadline = p.now.Add(time.Duration(grace) * time.Second)
	}
	for _, c := range p.Found.Containers {
		if c.State == engine.Running && (!p.needed(c) || !p.before(deadline)) {
			p.stop(c, "Stopping container "+c.Name, Stopping{Deadline: deadline})
		}
	}
	if !p.quiet() {
		return
	}
	if p.unheld() {
		p.Found.Sandbox = engine.Sandbox{}
	} else {
		p.do(Action{Task: Task{Verb: RemoveSandbox}})
	}
	p.plan.Vacated = p.Found.Sandbox.ID == "" && !p.busy(RemoveSandbox)
	if p.deleted() {
		for _, c := range p.Found.Containers {
			p.do(Action{Task: Task{Remove, c.ID}, Container: c})
		}
		p.plan.Cleared = p.plan.Vacated && len(p.Found.Containers) == 0
	}
}

// needed reports whether c is a sidecar on which a running container may depend. They stop last,
// in the reverse of their order.
func (p *planner) needed(c engine.Container) bool {
	i := slices.IndexFunc(p.inits, func(s slot) bool { return s.sidecar && s.Name == c.Name })
	return i >= 0 && (slices.ContainsFunc(p.inits[i+1:], slot.running) || slices.ContainsFunc(p.apps, slot.running))
}

// stop asks a container to end, unless it has been asked.
func (p *planner) stop(c engine.Container, why string, stopping Stopping) {
	if earlier, asked := p.Stopping[c.ID]; asked {
		stopping = earlier
	}
	if stopping.Signalled.IsZero() {
		p.do(Action{Task: Task{Stop, c.ID}, Container: c, Stopping: stopping, Why: why})
	}
}

// escalate kills the containers whose grace is over.
func (p *planner) escalate() {
	for _, c := range p.Found.Containers {
		stopping, asked := p.Stopping[c.ID]
		if !asked || c.State != engine.Running {
			continue
		}
		deadline := stopping.Deadline
		if p.deleted() && p.Deadline.Before(deadline) {
			deadline = p.Deadline
		}
		// A preStop hook may hold the signal back until the deadline.
		signalled := stopping.Signalled
		if signalled.IsZero() {
			signalled = deadline
		}
		if !p.before(deadline) && !p.before(signalled.Add(LeastGrace)) {
			p.do(Action{Task: Task{Kill, c.ID}, Container: c})
		}
	}
}
