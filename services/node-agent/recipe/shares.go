package recipe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/capacity"
)

// The engine limits each container, and has no way to limit a group. So a limit on a pod is divided
// among the containers that run together: each has its request, and an equal part of the rest, up to
// its own limit.

// leastShare is the smallest limit that the engine can enforce.
var leastShare = capacity.Amounts{corev1.ResourceCPU: 10, corev1.ResourceMemory: 6 << 20}

// limit is the most that a container may use. Zero means that there is none.
func limit(pod *corev1.Pod, c corev1.Container, name corev1.ResourceName) *resource.Quantity {
	b := budgetOf(pod, name)
	if b.whole == 0 {
		return new(c.Resources.Limits[name])
	}
	if share := b.divide()[c.Name]; share > 0 {
		return capacity.Quantity(name, share)
	}
	// An ephemeral container comes when all has been given out.
	return capacity.Quantity(name, b.part(c, b.whole))
}

// budget is a pod's limit on one resource.
type budget struct {
	pod   *corev1.Pod
	name  corev1.ResourceName
	whole int64
}

func budgetOf(pod *corev1.Pod, name corev1.ResourceName) budget {
	limits := ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{}).Limits
	return budget{pod, name, capacity.Amount(name, limits[name])}
}

// tooSmall reports whether some container would be left without its request or the least share.
func (b budget) tooSmall() bool { return b.whole > 0 && b.shares(0, 0) == nil }

// divide returns each container's share by name, or nil if the budget is too small. The sidecars'
// come first, because they must leave room for every container that runs beside them.
func (b budget) divide() map[string]int64 {
	sidecars := b.most(func(extra int64) bool { return b.shares(extra, extra) != nil })
	return b.shares(sidecars, b.most(func(extra int64) bool { return b.shares(sidecars, extra) != nil }))
}

// most returns the largest amount that fits.
func (b budget) most(fits func(int64) bool) int64 {
	low, high := int64(0), b.whole
	for low < high {
		if middle := high - (high-low)/2; fits(middle) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low
}

// shares gives each sidecar, and each of the pod's main containers, so much above its request. It
// returns nil if that does not fit.
func (b budget) shares(forSidecars, forOthers int64) map[string]int64 {
	shares, left := map[string]int64{}, b.whole
	for i, c := range slices.Concat(b.pod.Spec.InitContainers, b.pod.Spec.Containers) {
		extra, lasting := forOthers, true
		if i < len(b.pod.Spec.InitContainers) {
			extra, lasting = forSidecars, ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		}
		switch share := b.part(c, extra); {
		case b.part(c, 0) > left, lasting && share > left:
			return nil
		case lasting:
			shares[c.Name], left = share, left-share
		default:
			shares[c.Name] = min(b.part(c, left), left)
		}
	}
	return shares
}

// part is a container's request and extra, within its own limit and the pod's.
func (b budget) part(c corev1.Container, extra int64) int64 {
	most := b.whole
	if own := capacity.Amount(b.name, c.Resources.Limits[b.name]); own > 0 {
		most = min(own, most)
	}
	least := min(max(capacity.Amount(b.name, c.Resources.Requests[b.name]), leastShare[b.name]), most)
	return least + min(extra, most-least)
}
