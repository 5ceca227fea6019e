package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// A restart rule with the action RestartAllContainers ends a round of the pod's life. Whatever ran
// in that round is killed, and the next begins with the init containers, in the same sandbox.

const restartingAll = "RestartingAllContainers"

// ruling returns the action of the first rule that matches how the slot has exited, if any does.
func (s slot) ruling() corev1.ContainerRestartRuleAction {
	for _, rule := range s.RestartPolicyRules {
		codes := rule.ExitCodes
		if s.exited() && codes != nil && slices.Contains(codes.Values, s.runs[0].ExitCode) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return rule.Action
		}
	}
	return ""
}

// findRound works out which round the pod is in, or is about to begin.
func (p *planner) findRound() {
	slots := slices.Concat(p.inits, p.apps)
	for _, s := range slots {
		if s.ran() {
			p.round = max(p.round, s.runs[0].Round)
		}
	}
	called := slices.ContainsFunc(slots, func(s slot) bool {
		return s.ruling() == corev1.ContainerRestartRuleActionRestartAllContainers && !p.outdated(s)
	})
	// A sidecar that is stopped because the pod has run its course does not bring it back.
	begun := find(p.Status.Conditions, corev1.AllContainersRestarting).Status == corev1.ConditionTrue
	if p.turning = called && !p.deleted() && p.finalPhase() == "" && (begun || p.outcome() == ""); p.turning {
		p.round++
	}
}

// outdated reports whether the slot's latest run is of an earlier round.
func (p *planner) outdated(s slot) bool { return s.ran() && !s.ephemeral && s.runs[0].Round < p.round }

// clearRound kills what is left of earlier rounds, and reports whether there is any.
func (p *planner) clearRound() (left bool) {
	for _, s := range slices.Concat(p.inits, p.apps) {
		if p.outdated(s) && s.runs[0].State == engine.Running {
			p.do(Action{Task: Task{Kill, s.runs[0].ID}, Container: s.runs[0]})
			left = true
		}
	}
	return left
}

// describeRound adds a condition to the status of a pod that is restarting, or once was.
func (p *planner) describeRound(status *corev1.PodStatus) {
	if p.round == 0 {
		return
	}
	restarting := condition(corev1.AllContainersRestarting, p.turning, "", "")
	if p.turning {
		restarting.Reason, restarting.Message = "RestartAllContainersStarted", "container exited with restart policy rule"
	}
	status.Conditions = append(status.Conditions, restarting)
}
