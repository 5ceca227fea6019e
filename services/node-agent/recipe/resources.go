package recipe

import (
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// The kernel takes no smaller quota, and no more shares.
	leastCPUQuota = 1000
	mostMilliCPU  = 256_000
	// LeastCPUShares is the weight of 100m. Pods compete directly with the engine's other containers,
	// each of which has a whole CPU's weight, so one that requests little or nothing would starve.
	LeastCPUShares = 102
)

// Resources returns what the kernel is to give a container.
func Resources(pod *corev1.Pod, c corev1.Container) engine.Resources {
	request := min(c.Resources.Requests.Cpu().MilliValue(), mostMilliCPU)
	resources := engine.Resources{CPUShares: max(request*1024/1000, LeastCPUShares), Memory: limit(pod, c, corev1.ResourceMemory).Value()}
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
