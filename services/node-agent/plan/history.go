package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// slot is one container of the pod's spec, with its runs so far.
type slot struct {
	*corev1.Container
	// An init container runs to its end before the next starts. A sidecar is listed among them, but
	// only has to start, and then runs for as long as the pod does.
	init, sidecar bool
	// An ephemeral container joins the processes of its target, if it names one.
	ephemeral bool
	target    string
	// stranded means that its latest run was in a sandbox that has gone, which is no fault of its own.
	stranded bool
	// resized means that its latest run had other resources than it is to have.
	resized bool
	// reported is its status in the previous plan.
	reported corev1.ContainerStatus
	// runs are those that got as far as a start, the latest first.
	runs []engine.Container
}

func (p *planner) slots(containers []corev1.Container, statuses []corev1.ContainerStatus, init bool) []slot {
	slots := make([]slot, len(containers))
	for i := range containers {
		s := slot{Container: &containers[i]}
		s.sidecar = init && ptr.Deref(s.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		s.init = init && !s.sidecar
		s.reported = statusOf(statuses, s.Name)
		for _, run := range p.Found.Containers {
			if run.Name == s.Name && run.State != engine.Created {
				s.runs = append(s.runs, run)
			}
		}
		attempt := s.reported.RestartCount
		for _, state := range []corev1.ContainerState{s.reported.State, s.reported.LastTerminationState} {
			run, ran := p.recall(s.reported, state)
			if !ran {
				continue
			}
			if !slices.ContainsFunc(s.runs, func(r engine.Container) bool { return r.ID == run.ID || r.Attempt == attempt }) {
				run.Attempt = attempt
				s.runs = append(s.runs, run)
			}
			attempt--
		}
		slices.SortFunc(s.runs, func(a, b engine.Container) int { return cmp.Compare(b.Attempt, a.Attempt) })
		s.stranded = s.ran() && s.runs[0].Sandbox != "" && (!s.ranIn(p.Found.Sandbox) || !p.Found.Sandbox.Running)
		s.resized = p.endedBeforeResize(s)
		slots[i] = s
	}
	return slots
}

func statusOf(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// recall rebuilds a run from a status, for when the engine no longer has it.
func (p *planner) recall(status corev1.ContainerStatus, state corev1.ContainerState) (engine.Container, bool) {
	end := state.Terminated
	if state.Running != nil {
		end = &corev1.ContainerStateTerminated{
			ContainerID: status.ContainerID, StartedAt: state.Running.StartedAt, FinishedAt: metav1.NewTime(p.now),
			ExitCode: 137, Reason: "ContainerStatusUnknown", Message: "The container was removed from the engine while the agent was not watching",
		}
	}
	if end == nil {
		return engine.Container{}, false
	}
	return engine.Container{
		Life: engine.Life{Name: status.Name, Image: status.Image},
		ID:   strings.TrimPrefix(end.ContainerID, engine.IDPrefix), ImageID: status.ImageID, State: engine.Exited,
		StartedAt: end.StartedAt.Time, FinishedAt: end.FinishedAt.Time, ExitCode: end.ExitCode, Reason: end.Reason, Message: end.Message,
	}, true
}

func (s slot) ran() bool       { return len(s.runs) > 0 }
func (s slot) running() bool   { return s.ran() && s.runs[0].State == engine.Running }
func (s slot) exited() bool    { return s.ran() && s.runs[0].State == engine.Exited }
func (s slot) succeeded() bool { return s.exited() && s.runs[0].ExitCode == 0 }
func (s slot) start() Task     { return Task{Start, s.Name} }

// reportsLatest reports whether the previous status was about the slot's latest run.
func (s slot) reportsLatest() bool {
	return s.ran() && s.reported.ContainerID == engine.IDPrefix+s.runs[0].ID
}

// ranIn reports whether the slot's latest run joined a sandbox, or had the namespaces that came before it.
func (s slot) ranIn(sandbox engine.Sandbox) bool {
	return s.ran() && sandbox.ID != "" && (s.runs[0].Sandbox == sandbox.ID || s.runs[0].Sandbox == engine.Own)
}

func (p *planner) policy(s slot) corev1.RestartPolicy {
	if s.ephemeral {
		return corev1.RestartPolicyNever
	}
	if s.RestartPolicy != nil {
		return corev1.RestartPolicy(*s.RestartPolicy)
	}
	return p.Pod.Spec.RestartPolicy
}

// restarts reports whether the slot has exited and is to run again.
func (p *planner) restarts(s slot) bool {
	if !s.exited() {
		return false
	}
	switch policy := p.policy(s); {
	case s.ruling() != "", p.outdated(s), p.Stopping[s.runs[0].ID].Restart:
		return true
	case policy == corev1.RestartPolicyNever:
		return false
	case s.init, policy == corev1.RestartPolicyOnFailure:
		return !s.succeeded()
	}
	return true
}

// settled reports whether the slot has exited for good.
func (p *planner) settled(s slot) bool { return s.exited() && !p.restarts(s) }

func every(slots []slot, is func(slot) bool) bool {
	return !slices.ContainsFunc(slots, func(s slot) bool { return !is(s) })
}
