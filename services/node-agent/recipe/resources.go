package recipe

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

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
