package rules

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// What the rules would use of the things that cost a call to a node.

// OnLiveNode reports whether a pod is on a node that is not known to be lost.
func (e *Evidence) OnLiveNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !ended(pod) && lostNode(e, pod) == nil
}

// WantsSockets reports whether a rule would look at what a pod listens on.
func WantsSockets(pod *corev1.Pod, services []*corev1.Service) bool {
	if pod.Status.PodIP == "" {
		return false
	}
	return slices.ContainsFunc(containersOf(pod), func(c container) bool {
		return c.status.State.Running != nil && (!c.status.Ready || c.status.RestartCount > 0 || c.unprobed() && len(c.Ports) > 0)
	}) || slices.ContainsFunc(services, func(service *corev1.Service) bool {
		return Selects(service, pod.Labels) && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return !proven(pod, port.Protocol, resolve(port.TargetPort, port.Protocol, portsOf(pod)))
		})
	})
}

// WantsBuilds returns the images of a pod that a rule would look up. A container that an apply has
// just started has the latest build.
func (e *Evidence) WantsBuilds(pod *corev1.Pod) (images []string) {
	for _, c := range containersOf(pod) {
		up := c.status.State.Running
		if up != nil && (e.Applied.IsZero() || up.StartedAt.Unix() < e.Applied.Unix()) || slices.Contains(imageFaults, c.waiting().Reason) {
			images = append(images, c.Image)
		}
	}
	return images
}

// Unchecked says what an apply cannot know of a pod, for want of readiness probes.
func (e *Evidence) Unchecked(pod *corev1.Pod) (notes []string) {
	workload, state := e.workloadOf(pod)
	for _, c := range containersOf(pod) {
		if !c.unprobed() || state.Idle || e.Incidental[pod.UID] {
			continue
		}
		var ports []string
		for _, port := range c.Ports {
			if port.Protocol == corev1.ProtocolTCP {
				ports = append(ports, strconv.Itoa(int(port.ContainerPort)))
			}
		}
		instead := "and declares no TCP port, so all that was checked is that it stays up"
		if len(ports) > 0 {
			instead = "so all that was checked is that it stays up and listens on port " + listed(ports)
		}
		notes = append(notes, fmt.Sprintf("whether %s of %s works. It has no readiness probe, %s.", c, Ref(workload), instead))
	}
	return notes
}
