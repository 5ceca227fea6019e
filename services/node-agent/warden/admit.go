package warden

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	podresources "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"wherry.dev/wherry/services/node-agent/capacity"
)

// admit judges a newcomer to a node that has residents. The scheduler checks the same, so this stops
// the pods that name their node themselves, or whose node has changed since.
func admit(pod *corev1.Pod, node *corev1.Node, residents []*corev1.Pod, pressures []corev1.NodeConditionType) Verdict {
	if static(pod) {
		return Verdict{}
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // A term that cannot be parsed matches no node.
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }, true)
	return cmp.Or(
		rejectIf(!bears(pod, pressures), evicted, "The node had condition: %v. ", pressures),
		fit(pod, node.Status.Allocatable, residents),
		rejectIf(!matches, "NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"),
		rejectIf(slices.ContainsFunc(residents, func(other *corev1.Pod) bool { return sharePort(pod, other) }),
			"NodePorts", "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports"),
		rejectIf(repelled, "TaintToleration", "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate"),
	)
}

func rejectIf(unfit bool, reason, format string, args ...any) Verdict {
	if !unfit {
		return Verdict{}
	}
	return Verdict{Reason: reason, Message: rejected + fmt.Sprintf(format, args...)}
}

func bears(pod *corev1.Pod, pressures []corev1.NodeConditionType) bool {
	if len(pressures) == 0 || critical(pod) {
		return true
	}
	taint := &corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule}
	return slices.Equal(pressures, []corev1.NodeConditionType{corev1.NodeMemoryPressure}) &&
		(pod.Status.QOSClass != corev1.PodQOSBestEffort || scheduling.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, taint, true))
}

func fit(pod *corev1.Pod, allocatable corev1.ResourceList, residents []*corev1.Pod) Verdict {
	wanted, used := requests(pod), corev1.ResourceList{}
	for _, resident := range residents {
		// A resize that the node has yet to grant takes no room.
		granted := podresources.PodRequests(resident, podresources.PodResourcesOptions{UseStatusResources: true})
		for name, amount := range requests(resident) {
			if less, ok := granted[name]; ok && less.Cmp(amount) < 0 {
				amount = less
			}
			sum := used[name]
			sum.Add(amount)
			used[name] = sum
		}
	}
	for _, name := range append([]corev1.ResourceName{corev1.ResourcePods}, slices.Sorted(maps.Keys(wanted))...) {
		all, offered := allocatable[name]
		asked, sum := wanted[name], used[name].DeepCopy()
		// A resource that the node does not list may be the whole cluster's.
		if sum.Add(asked); offered && !asked.IsZero() && sum.Cmp(all) > 0 {
			return rejectIf(true, "OutOf"+string(name), "Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
				name, capacity.Amount(name, asked), capacity.Amount(name, used[name]), capacity.Amount(name, all))
		}
	}
	return Verdict{}
}

// requests includes the pod's place among the node's pods.
func requests(pod *corev1.Pod) corev1.ResourceList {
	all := podresources.PodRequests(pod, podresources.PodResourcesOptions{})
	all[corev1.ResourcePods] = *capacity.Quantity(corev1.ResourcePods, 1)
	return all
}

func sharePort(pod, other *corev1.Pod) bool {
	everywhere := func(port corev1.ContainerPort) bool { return port.HostIP == "" || port.HostIP == "0.0.0.0" }
	return slices.ContainsFunc(hostPorts(pod), func(a corev1.ContainerPort) bool {
		return slices.ContainsFunc(hostPorts(other), func(b corev1.ContainerPort) bool {
			return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || everywhere(a) || everywhere(b))
		})
	})
}

func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	for _, c := range slices.Concat(sidecars, pod.Spec.Containers) {
		ports = append(ports, c.Ports...)
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}
