package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const everyAddress = "0.0.0.0"

type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

func (p hostPort) clashes(other hostPort) bool {
	return p.number == other.number && p.protocol == other.protocol &&
		(p.address == other.address || p.address == everyAddress || other.address == everyAddress)
}

func hostPortsOf(pod *corev1.Pod) (ports []hostPort) {
	add := func(container corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(port.HostIP, everyAddress), port.Protocol, port.HostPort})
			}
		}
	}
	for _, container := range pod.Spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(container)
		}
	}
	for _, container := range pod.Spec.Containers {
		add(container)
	}
	return ports
}

func hostPorts(pod *Pod, _ *Cluster) func(*node) []string {
	return func(n *node) []string {
		for taken := range n.ports {
			if slices.ContainsFunc(pod.ports, taken.clashes) {
				return []string{"node(s) didn't have free ports for the requested pod ports"}
			}
		}
		return nil
	}
}
