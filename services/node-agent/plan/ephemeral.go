package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ephemeralSlots are the containers that were added to look into the pod. Each runs once, and
// neither holds up the others nor counts towards the pod's phase.
func (p *planner) ephemeralSlots() []slot {
	var containers []corev1.Container
	for _, c := range p.Pod.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	slots := p.slots(containers, p.Status.EphemeralContainerStatuses, false)
	for i := range slots {
		slots[i].ephemeral, slots[i].target = true, p.Pod.Spec.EphemeralContainers[i].TargetContainerName
	}
	return slots
}

func (p *planner) startEphemerals() {
	for _, s := range p.ephemerals {
		if !s.ran() {
			p.start(s)
		}
	}
}

// runningID returns the ID of the container that runs under a name, if one does.
func (p *planner) runningID(name string) string {
	for _, s := range slices.Concat(p.inits, p.apps) {
		if s.Name == name && s.running() {
			return s.runs[0].ID
		}
	}
	return ""
}
