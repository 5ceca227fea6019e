package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// sustain plans for a pod that should be running.
func (p *planner) sustain() {
	clearing := p.clearRound()
	for _, s := range slices.Concat(p.inits, p.apps, p.ephemerals) {
		if s.running() && !p.outdated(s) && !p.stopIfUnfit(s) {
			p.resizeInPlace(s)
		}
	}
	if p.busy(Reserve, RunSandbox, WireSandbox, RemoveSandbox) {
		return
	}
	sandbox := p.Found.Sandbox
	startable := p.Refusal == "" && p.Mounted && p.Range.IsValid()
	switch {
	case p.unheld():
		if startable && !p.busy(Start) {
			p.provideSandbox()
		}
	case !p.sandboxWorks():
		if !p.anyRunning() && !p.busy(Start) {
			p.do(Action{Task: Task{Verb: RemoveSandbox}})
		}
	case p.Wired != sandbox.ID:
		if p.Range.IsValid() {
			p.do(Action{Task: Task{Verb: WireSandbox}})
		}
	case startable:
		if !clearing && !slices.ContainsFunc(slices.Concat(p.inits, p.apps), func(s slot) bool { return p.Busy[s.start()] }) {
			p.startNext()
		}
		p.startEphemerals()
	}
}

func (p *planner) sandboxWorks() bool {
	sandbox := p.Found.Sandbox
	if p.Pod.Spec.HostNetwork {
		return sandbox.Running && sandbox.Address == p.HostIP
	}
	return sandbox.Running && (!p.Range.IsValid() || p.Range.Contains(sandbox.Address))
}

func (p *planner) anyRunning() bool {
	return slices.ContainsFunc(p.Found.Containers, func(c engine.Container) bool { return c.State == engine.Running })
}

// stopIfUnfit stops a running container that must not go on as it is, and reports whether s is one.
func (p *planner) stopIfUnfit(s slot) bool {
	run := s.runs[0]
	restart := p.policy(s) != corev1.RestartPolicyNever
	grace := ptr.Deref(p.Pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	var why string
	switch failed := p.Health[run.ID].Failed; {
	case !p.sandboxWorks() || !s.ranIn(p.Found.Sandbox):
		// It has lost its network, so it has no requests to finish.
		why, grace = "Stopping container "+s.Name+", because the pod's sandbox has ended", 0
	case run.Image != s.Image:
		why, restart = fmt.Sprintf("Container %s definition changed, will be restarted", s.Name), true
	case p.restartsToResize(s):
		why, restart = fmt.Sprintf("Container %s resize requires restart", s.Name), true
	case failed != "":
		why = fmt.Sprintf("Container %s failed %s probe", s.Name, failed)
		if restart {
			why += ", will be restarted"
		}
		probe := s.LivenessProbe
		if failed == "startup" {
			probe = s.StartupProbe
		}
		if probe != nil {
			grace = ptr.Deref(probe.TerminationGracePeriodSeconds, grace)
		}
	default:
		return false
	}
	p.stop(run, why, Stopping{Deadline: p.now.Add(time.Duration(grace) * time.Second), Restart: restart, Resized: p.restartsToResize(s)})
	return true
}

// startNext starts at most one container, so that they start in the order of the spec. The init
// containers all run again in a new sandbox, and in a new round.
func (p *planner) startNext() {
	here := func(s slot) bool { return s.ranIn(p.Found.Sandbox) && !p.outdated(s) }
	for i, s := range p.inits {
		// Whatever ran after it proves that it did its part, even if it has since been removed.
		passed := slices.ContainsFunc(p.inits[i+1:], here) || slices.ContainsFunc(p.apps, here)
		done := passed || here(s) && s.succeeded() && !p.restarts(s)
		if s.sidecar {
			done = passed || s.running() && p.Health[s.runs[0].ID].Started
		}
		if started := !s.running() && (s.sidecar || !done) && p.start(s); started || !done {
			return
		}
	}
	for _, s := range p.apps {
		if (!s.ran() || p.restarts(s)) && p.start(s) {
			return
		}
	}
}

func (p *planner) start(s slot) bool {
	if s.exited() && p.before(s.runs[0].FinishedAt.Add(s.backOff())) {
		return false
	}
	// One that was created and never started holds the name, until collect has removed it.
	if slices.ContainsFunc(p.Found.Containers, func(c engine.Container) bool { return c.Name == s.Name && c.State == engine.Created }) {
		return false
	}
	life := s.next(p.Found.Sandbox)
	life.Round = p.round
	return p.do(Action{Task: s.start(), Container: engine.Container{Life: life}, Beside: p.runningID(s.target)})
}

// collect removes the containers that nobody can ask for any more. A slot's last two stay, for
// their logs.
func (p *planner) collect() {
	if p.deleted() {
		return
	}
	latest := map[string]int32{}
	for _, c := range p.Found.Containers {
		if c.State != engine.Created {
			latest[c.Name] = max(latest[c.Name], c.Attempt)
		}
	}
	for _, c := range p.Found.Containers {
		abandoned := c.State == engine.Created && !p.Busy[Task{Start, c.Name}]
		if abandoned || c.State == engine.Exited && c.Attempt < latest[c.Name]-1 {
			p.do(Action{Task: Task{Remove, c.ID}, Container: c})
		}
	}
}
