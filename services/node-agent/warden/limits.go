package warden

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresources "k8s.io/component-helpers/resource"
)

// overLimit judges a pod by its own limits on disk space, which nothing enforces as it writes.
func overLimit(t tenant) Verdict {
	if critical(t.Pod) {
		return Verdict{}
	}
	exceeds := func(used int64, limit *resource.Quantity) bool { return isLimit(limit) && limit.CmpInt64(used) < 0 }
	evict := func(format string, args ...any) Verdict {
		return Verdict{Reason: evicted, Message: fmt.Sprintf(format, args...)}
	}
	for _, volume := range scratchVolumes(t.Pod) {
		if limit := volume.EmptyDir.SizeLimit; exceeds(t.volumes[volume.Name], limit) {
			return evict("Usage of EmptyDir volume %q exceeds the limit %q. ", volume.Name, limit)
		}
	}
	if limit := diskLimit(t.Pod); exceeds(t.disk(), limit) {
		return evict("Pod ephemeral local storage usage exceeds the total limit of containers %s. ", limit)
	}
	for _, c := range slices.Concat(t.Spec.InitContainers, t.Spec.Containers) {
		if limit := c.Resources.Limits.StorageEphemeral(); exceeds(t.layers[c.Name], limit) {
			return evict("Container %s exceeded its local ephemeral storage limit %q. ", c.Name, limit)
		}
	}
	return Verdict{}
}

// disk is 0 unless disk space was what was measured.
func (t tenant) disk() int64 { return sum(t.volumes) + sum(t.layers) }

func limitsDisk(pod *corev1.Pod) bool {
	return isLimit(diskLimit(pod)) || slices.ContainsFunc(scratchVolumes(pod), func(v corev1.Volume) bool { return isLimit(v.EmptyDir.SizeLimit) })
}

func isLimit(limit *resource.Quantity) bool { return limit != nil && limit.Sign() > 0 }

func diskLimit(pod *corev1.Pod) *resource.Quantity {
	limits := podresources.PodLimits(pod, podresources.PodResourcesOptions{})
	return limits.StorageEphemeral()
}

// scratchVolumes returns a pod's emptyDirs on disk.
func scratchVolumes(pod *corev1.Pod) []corev1.Volume {
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.EmptyDir == nil || v.EmptyDir.Medium != corev1.StorageMediumDefault
	})
}
