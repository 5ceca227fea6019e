package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
)

// claimUse is a PersistentVolumeClaim that a pod names, or has made for it.
type claimUse struct {
	cache.Ref
	ephemeral bool
}

func claimUsesOf(pod *corev1.Pod) (uses []claimUse) {
	for _, v := range pod.Spec.Volumes {
		var use claimUse
		switch {
		case v.PersistentVolumeClaim != nil:
			use.Ref = cache.PersistentVolumeClaims.Ref(pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			use = claimUse{cache.PersistentVolumeClaims.Ref(pod.Namespace, ephemeral.VolumeClaimName(pod, &v)), true}
		default:
			continue
		}
		if !slices.Contains(uses, use) {
			uses = append(uses, use)
		}
	}
	return uses
}

// current returns an object with what the fork has chosen for it, or nil.
func current[T cache.Object](c *Cluster, ref cache.Ref) T {
	object, ok := c.chosen[ref].(T)
	if !ok {
		object, _ = c.state.Get(ref).(T)
	}
	return object
}

func isBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, claims.BindCompleted)
}

// delayingClass returns a claim's class if that leaves the choice of a volume to the scheduler.
func (c *Cluster) delayingClass(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, ok := cache.StorageClasses.Get(c.state, "", claims.ClassOf(claim))
	if ok && claim.Spec.VolumeName == "" && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		return class
	}
	return nil
}

// claimsOf returns a pod's claims, or why it cannot use them on any node.
func (c *Cluster) claimsOf(pod *Pod) (used []*corev1.PersistentVolumeClaim, why string) {
	for _, use := range pod.claims {
		claim := current[*corev1.PersistentVolumeClaim](c, use.Ref)
		switch {
		case claim == nil && use.ephemeral:
			return nil, fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", use.Name)
		case claim == nil:
			return nil, fmt.Sprintf("persistentvolumeclaim %q not found", use.Name)
		case claim.Status.Phase == corev1.ClaimLost:
			return nil, fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", claim.Name, claim.Spec.VolumeName)
		case claim.DeletionTimestamp != nil:
			return nil, fmt.Sprintf("persistentvolumeclaim %q is being deleted", claim.Name)
		case use.ephemeral && !metav1.IsControlledBy(claim, pod):
			return nil, ephemeral.VolumeIsForPod(pod.Pod, claim).Error()
		case !isBound(claim) && c.delayingClass(claim) == nil:
			return nil, "pod has unbound immediate PersistentVolumeClaims"
		}
		used = append(used, claim)
	}
	return used, ""
}

const claimInUse = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"

func exclusiveClaims(pod *Pod, c *Cluster) func(*node) []string {
	used, _ := c.claimsOf(pod)
	taken := slices.ContainsFunc(used, func(claim *corev1.PersistentVolumeClaim) bool {
		if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			for _, l := range c.loads {
				if l.claims[cache.RefOf(claim)] > 0 {
					return true
				}
			}
		}
		return false
	})
	return func(*node) []string { return unless(!taken, claimInUse) }
}
