package warden

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"wherry.dev/wherry/services/node-agent/capacity"
)

var conditions = map[corev1.ResourceName]corev1.NodeConditionType{
	capacity.Memory: corev1.NodeMemoryPressure, capacity.Disk: corev1.NodeDiskPressure, capacity.PIDs: corev1.NodePIDPressure,
}

// tenant is a pod with what it has been measured to use of one resource.
type tenant struct {
	*corev1.Pod
	uses int64
	// volumes and layers are the parts of its disk space, by the name of an emptyDir and of a container.
	volumes, layers map[string]int64
}

// shortage is a resource of which less than its threshold is left.
type shortage struct {
	name        corev1.ResourceName
	least, left int64
	// ours means that the node's pods have a real part in it. When other programs fill a laptop's
	// disk, evicting a few small pods would mend nothing.
	ours bool
}

// findShortage compares a threshold with what is left on the host, and of the node's size.
func findShortage(name corev1.ResourceName, node capacity.Node, host capacity.Amounts, tenants []tenant) (shortage, bool) {
	var used int64
	for _, t := range tenants {
		used += t.uses
	}
	least := node.Least[name]
	if left := max(0, node.Size[name]-used); node.Sized(name) && left < least {
		return shortage{name, least, left, true}, true
	}
	if left, measured := host[name]; measured && left < least {
		return shortage{name, least, left, used >= least}, true
	}
	return shortage{}, false
}

// victim returns the pod to evict for a shortage, if any.
func victim(short shortage, tenants []tenant) (*corev1.Pod, Verdict) {
	name := short.name
	candidates := slices.DeleteFunc(slices.Clone(tenants), func(t tenant) bool { return critical(t.Pod) || t.uses == 0 })
	if !short.ours || len(candidates) == 0 {
		return nil, Verdict{}
	}
	request := func(t tenant) int64 { return capacity.Amount(name, requests(t.Pod)[name]) }
	rank := func(t tenant) []int64 {
		var within, class int64
		if t.uses <= request(t) {
			within = 1
		}
		// A class says nothing of disk space or processes.
		if name == capacity.Memory {
			class = int64(slices.Index([]corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable, corev1.PodQOSGuaranteed}, t.Status.QOSClass))
		}
		return []int64{within, int64(scheduling.PodPriority(t.Pod)), class, request(t) - t.uses}
	}
	first := slices.MinFunc(candidates, func(a, b tenant) int { return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a.UID, b.UID)) })
	return first.Pod, Verdict{Reason: evicted, Disruption: true, Message: fmt.Sprintf(
		"The node was low on resource: %s. Threshold quantity: %s, available: %s. The pod was using %s, request is %s.",
		shortName(name), capacity.Quantity(name, short.least), capacity.Quantity(name, short.left),
		capacity.Quantity(name, first.uses), capacity.Quantity(name, request(first)))}
}

// shortName is a resource as Kubernetes' messages have it.
func shortName(name corev1.ResourceName) string {
	if name == capacity.PIDs {
		return "pids"
	}
	return string(name)
}
