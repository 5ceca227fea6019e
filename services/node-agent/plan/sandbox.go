package plan

import (
	"slices"

	"wherry.dev/wherry/services/node-agent/engine"
)

// A sandbox costs nearly as much as the container that joins it. So the first run of a pod's only
// container makes the namespaces itself. Before and after that run, the pod's address is reserved,
// which stands in for a sandbox until the pod needs a real one.

// standIn gives a pod with a reserved address a sandbox that nothing holds.
func (p *planner) standIn() {
	if p.Found.Sandbox.ID == "" && p.Range.Contains(p.Reserved) {
		p.Found.Sandbox = engine.Sandbox{ID: engine.Own, Running: true, Address: p.Reserved}
	}
}

// unheld reports whether the pod has no namespaces for a container to join.
func (p *planner) unheld() bool { return p.Found.Sandbox.Holder == "" }

// provideSandbox plans for a pod that has no namespaces and could start.
func (p *planner) provideSandbox() {
	switch solo := p.Solo && !p.NeedsSandbox && len(p.ephemerals) == 0 && !p.apps[0].ran(); {
	case solo && p.Found.Sandbox.ID == "":
		p.do(Action{Task: Task{Verb: Reserve}})
	case solo:
		p.startNext()
	case !slices.ContainsFunc(p.Found.Containers, func(c engine.Container) bool { return c.State == engine.Running && !p.keepsNetwork(c) }):
		action := Action{Task: Task{Verb: RunSandbox}}
		if i := slices.IndexFunc(p.Found.Containers, p.keepsNetwork); i >= 0 {
			action.Beside = p.Found.Containers[i].ID
		}
		p.do(action)
	}
}

// keepsNetwork reports whether c is an ephemeral container that has outlived the run whose network it
// joined. One with a target is killed with that.
func (p *planner) keepsNetwork(c engine.Container) bool {
	return c.State == engine.Running && c.Sandbox == engine.Own && p.sandboxWorks() &&
		slices.ContainsFunc(p.ephemerals, func(s slot) bool { return s.Name == c.Name && s.target == "" })
}
