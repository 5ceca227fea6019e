package pods

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/localnet"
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
	if err := j.connect(j.sandbox.PID, j.sandbox.Address); err != nil || j.sandbox.ID != engine.Own {
		return err
	}
	return j.openLeftGate(ctx)
}

// connect puts the network namespace of process pid on the node's network. It is needed for each new
// namespace of a pod, though the address stays.
func (j job) connect(pid int, address netip.Addr) (err error) {
	if j.CNI != nil {
		err = podnet.RaiseLoopback(pid)
	} else {
		err = podnet.Wire(pid, address, j.within)
	}
	if err != nil || !slices.ContainsFunc(slices.Concat(j.pod.Spec.InitContainers, j.pod.Spec.Containers), hasLoopbackPort) {
		return err
	}
	return localnet.Route(address)
}

func hasLoopbackPort(c corev1.Container) bool {
	return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool {
		address, _ := netip.ParseAddr(port.HostIP)
		return port.HostPort != 0 && address.IsLoopback()
	})
}

func (j job) removeSandbox(ctx context.Context) error {
	if j.CNI != nil {
		if err := j.CNI.Detach(ctx, j.sandbox); err != nil {
			return err
		}
	}
	return j.Driver.Remove(ctx, j.sandbox.ID)
}
