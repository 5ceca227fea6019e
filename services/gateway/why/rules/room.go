package rules

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resources "k8s.io/component-helpers/resource"
)

var shortOf = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

func requested(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	return resources.PodRequests(pod, resources.PodResourcesOptions{})[name]
}

// amount words a quantity as a person would ask for it, rounded down.
func amount(name corev1.ResourceName, q resource.Quantity) string {
	if name == corev1.ResourceMemory && q.Value() >= 1<<20 {
		return resource.NewQuantity(q.Value()>>20<<20, resource.BinarySI).String()
	}
	return q.String()
}

func insufficient(e *Evidence, pod *corev1.Pod) Finding {
	name := corev1.ResourceCPU
	if match := shortOf.FindStringSubmatch(podCondition(pod, corev1.PodScheduled).Message); match != nil {
		name = corev1.ResourceName(match[1])
	}
	reason := map[corev1.ResourceName]string{corev1.ResourceCPU: "InsufficientCPU", corev1.ResourceMemory: "InsufficientMemory"}[name]
	asked := requested(pod, name)
	f := Finding{Reason: reason, Message: fmt.Sprintf("The pod asks for %s of %s, and no node has that much free.", &asked, name), Fix: e.edit(pod, "Ask for less")}
	if reason == "" {
		f.Reason = "InsufficientResource"
	}
	nodes := e.eligible(pod)
	if len(nodes) == 0 {
		return f
	}
	free := map[string]resource.Quantity{}
	for _, node := range nodes {
		free[node.Name] = node.Status.Allocatable[name].DeepCopy()
	}
	// No pod's leaving can make room for one that is larger than every node.
	if !slices.ContainsFunc(e.selected(pod), func(node *corev1.Node) bool {
		return asked.Cmp(node.Status.Allocatable[name]) <= 0 && !slices.ContainsFunc(barriers(pod, node), lasting)
	}) {
		if f.Outlook = Hopeless; reason == "" {
			f.Outlook = Stuck // Something that is starting may advertise the resource.
		}
	}
	has := "in all"
	if e.Placed.Whole {
		has = "free"
		for _, other := range e.Placed.Items {
			if left, counts := free[other.Spec.NodeName]; counts {
				left.Sub(requested(other, name))
				free[other.Spec.NodeName] = left
			}
		}
	}
	best := slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return new(free[a.Name]).Cmp(free[b.Name]) })
	most := free[best.Name]
	f.Message = fmt.Sprintf("The pod asks for %s of %s, and the most that any node has %s is %s, on %s.", &asked, name, has, amount(name, most), best.Name)
	if reason != "" {
		f.Fix = e.askLess(pod, name, most)
	}
	return f
}

// askLess lowers the largest request so far that all replicas, and one more during a rollout, fit in half of what is free.
func (e *Evidence) askLess(pod *corev1.Pod, name corev1.ResourceName, free resource.Quantity) Fix {
	_, state := e.workloadOf(pod)
	c := slices.MaxFunc(containersOf(pod), func(a, b container) int { return new(a.Resources.Requests[name]).Cmp(b.Resources.Requests[name]) })
	others := requested(pod, name)
	others.Sub(c.Resources.Requests[name])
	share := free.MilliValue()/2/int64(state.Wanted+1) - others.MilliValue()
	lower := resource.NewMilliQuantity(share/10*10, resource.DecimalSI)
	if name == corev1.ResourceMemory {
		lower = resource.NewQuantity(share/1000>>20<<20, resource.BinarySI)
	}
	if lower.Sign() <= 0 || c.Resources.Requests == nil || pod.Spec.Resources != nil {
		return e.edit(pod, "Stop other pods, add a node, or ask for less")
	}
	changed := c.Resources.DeepCopy()
	changed.Requests[name] = *lower
	return e.editContainer(c, fmt.Sprintf("Make room, or ask for less; a request of %s for %s fits", lower, c), set("/resources", changed))
}

func takenHostPort(e *Evidence, pod *corev1.Pod) Finding {
	f := Finding{Reason: "HostPortTaken", Message: "A hostPort of the pod is taken on every node that could take it.", Fix: e.edit(pod, "Choose another hostPort")}
	nodes := namesOf(e.eligible(pod))
	for _, c := range containersOf(pod) {
		for i, port := range c.Ports {
			var holders []string
			for _, other := range e.Placed.Items {
				if port.HostPort != 0 && (len(nodes) == 0 || slices.Contains(nodes, other.Spec.NodeName)) &&
					slices.ContainsFunc(portsOf(other), func(p corev1.ContainerPort) bool { return p.HostPort == port.HostPort && p.Protocol == port.Protocol }) {
					holders = append(holders, fmt.Sprintf("pod %s/%s on %s", other.Namespace, other.Name, other.Spec.NodeName))
				}
			}
			if port.HostPort == 0 || len(holders) == 0 && e.Placed.Whole {
				continue
			}
			f.Message = fmt.Sprintf("The pod's hostPort %d is taken on every node that could take it", port.HostPort)
			if len(holders) > 0 {
				f.Message += ", by " + listed(holders)
			}
			f.Message += "."
			f.Fix = e.editContainer(c, "Choose another hostPort, or do without and use a Service", remove(fmt.Sprintf("/ports/%d/hostPort", i)))
			return f
		}
	}
	return f
}
