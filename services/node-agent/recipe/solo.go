package recipe

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Solo reports whether a pod is one container that could be its own sandbox.
func Solo(pod *corev1.Pod) bool {
	spec := pod.Spec
	if len(spec.Containers) != 1 || len(spec.InitContainers) > 0 {
		return false
	}
	c := spec.Containers[0]
	asked := contextOf(pod, c)
	switch {
	case spec.HostNetwork, spec.HostPID, spec.HostIPC, ptr.Deref(spec.ShareProcessNamespace, false):
	// It could change its network, and expect to find the change after a restart.
	case ptr.Deref(asked.Privileged, false), asked.Capabilities != nil && len(asked.Capabilities.Add) > 0:
	// These were written for the container's command, and not for the gate.
	case asked.SeccompProfile.LocalhostProfile != nil, asked.AppArmorProfile.LocalhostProfile != nil:
	// A container that is its own sandbox is not shown until its start is over, which a hook can put off.
	case c.Lifecycle != nil && c.Lifecycle.PostStart != nil:
	default:
		return true
	}
	return false
}
