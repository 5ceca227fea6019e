package recipe

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// The kernel takes no smaller quota, and no other shares.
	leastCPUQuota = 1000
	leastMilliCPU = 2
	mostMilliCPU  = 256_000
	// Pods compete directly with the engine's other containers, each of which has a whole CPU's
	// weight, so one that requests nothing would starve at Kubernetes' minimum.
	defaultMilliCPU = 100
)

// Resources returns what the kernel is to give a container.
func Resources(pod *corev1.Pod, c corev1.Container) engine.Resources {
	request := min(max(cmp.Or(c.Resources.Requests.Cpu().MilliValue(), defaultMilliCPU), leastMilliCPU), mostMilliCPU)
	resources := engine.Resources{CPUShares: request * 1024 / 1000, Memory: limit(pod, c, corev1.ResourceMemory).Value()}
	if milli := limit(pod, c, corev1.ResourceCPU).MilliValue(); milli > 0 {
		resources.CPUQuota = max(milli*engine.CPUPeriod/1000, leastCPUQuota)
	}
	return resources
}

// limit is the container's own, or else its pod's. Zero means none.
func limit(pod *corev1.Pod, c corev1.Container, name corev1.ResourceName) *resource.Quantity {
	amount := c.Resources.Limits[name]
	if amount.IsZero() && pod.Spec.Resources != nil {
		amount = pod.Spec.Resources.Limits[name]
	}
	return &amount
}

// mayExceed reports whether containers that run together could use more than their pod's limit.
// The engine limits each container, and has no way to limit a group.
func mayExceed(pod *corev1.Pod, name corev1.ResourceName) bool {
	whole := limit(pod, corev1.Container{}, name)
	var lasting resource.Quantity
	exceeded := false
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		together := lasting.DeepCopy()
		together.Add(*limit(pod, c, name))
		exceeded = exceeded || together.Cmp(*whole) > 0
		if i >= len(pod.Spec.InitContainers) || ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			lasting = together
		}
	}
	return exceeded && !whole.IsZero()
}

// OOMScore has the kernel kill by class of service, and within Burstable the smallest request first.
// Kubernetes gives Guaranteed pods a negative score, which an engine may not be allowed to.
func OOMScore(pod *corev1.Pod, c corev1.Container, allocatable corev1.ResourceList) int {
	switch pod.Status.QOSClass {
	case corev1.PodQOSBestEffort:
		return 1000
	case corev1.PodQOSBurstable:
		share := c.Resources.Requests.Memory().AsApproximateFloat64() / max(allocatable.Memory().AsApproximateFloat64(), 1)
		return min(max(1000-int(1000*min(share, 1)), 3), 999)
	default:
		return 0
	}
}
