package pods

import (
	"context"
	"errors"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// With CNI, the plugins choose a pod's address. So they are called as a part of running its
// sandbox, which counts as broken for as long as it has none.
func (m *Manager) pluggedIn(hostNetwork bool) bool { return m.CNI != nil && !hostNetwork }

// attach follows the start of a sandbox.
func (j job) attach(ctx context.Context) error {
	if !j.pluggedIn(j.pod.Spec.HostNetwork) {
		return nil
	}
	found, err := j.Driver.Pod(ctx, j.pod.UID)
	if err != nil {
		return err
	}
	if err = podnet.AwaitConfinement(ctx); err == nil {
		err = j.CNI.Attach(ctx, recipe.ID(j.pod), found.Sandbox, j.within)
	}
	if err != nil {
		return errors.Join(err, j.Driver.Remove(ctx, found.Sandbox.ID))
	}
	return nil
}

// readAddress puts the address that a sandbox really has in place of the one on its label.
func (w *worker) readAddress(sandbox *engine.Sandbox) {
	if w.pluggedIn(w.seen.Pod.Spec.HostNetwork) {
		sandbox.Address = w.CNI.Address(*sandbox)
	}
}

func (j job) wire(ctx context.Context) error {
	if err := podnet.AwaitConfinement(ctx); err != nil {
		return err
	}
	if j.pod.Spec.HostNetwork {
		return j.checkOnNode(ctx)
	}
	if j.CNI != nil {
		return podnet.RaiseLoopback(j.sandbox.PID)
	}
	if err := podnet.Wire(j.sandbox.PID, j.sandbox.Address, j.within); err != nil || j.sandbox.ID != engine.Own {
		return err
	}
	return j.openLeftGate(ctx)
}

func (j job) removeSandbox(ctx context.Context) error {
	if j.CNI != nil {
		if err := j.CNI.Detach(ctx, j.sandbox); err != nil {
			return err
		}
	}
	return j.Driver.Remove(ctx, j.sandbox.ID)
}
