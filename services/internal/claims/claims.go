// Package claims knows which PersistentVolumeClaims a pod uses, and which volumes suit them.
package claims

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"wherry.dev/wherry/services/internal/cache"
)

// Behind returns the claim behind one of a pod's volumes, and false if it has another source.
func Behind(pod *corev1.Pod, volume corev1.Volume) (cache.Ref, bool) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return cache.PersistentVolumeClaims.Ref(pod.Namespace, volume.PersistentVolumeClaim.ClaimName), true
	case volume.Ephemeral != nil:
		return cache.PersistentVolumeClaims.Ref(pod.Namespace, ephemeral.VolumeClaimName(pod, &volume)), true
	}
	return cache.Ref{}, false
}

// Of returns all the claims of a pod, which may be nil.
func Of(pod *corev1.Pod) (refs []cache.Ref) {
	if pod == nil {
		return nil
	}
	for _, volume := range pod.Spec.Volumes {
		if ref, ok := Behind(pod, volume); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Holding returns the claim that a volume, which may be nil, is bound to or kept for.
func Holding(volume *corev1.PersistentVolume) (cache.Ref, bool) {
	if volume == nil || volume.Spec.ClaimRef == nil {
		return cache.Ref{}, false
	}
	return cache.PersistentVolumeClaims.Ref(volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name), true
}

var users = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) (keys []string) {
	for _, ref := range Of(pod) {
		keys = append(keys, ref.String())
	}
	return keys
})

// Users returns the pods that name a claim, whether or not it exists.
func Users(s *cache.State, claim cache.Ref) []*corev1.Pod { return users.Lookup(s, claim.String()) }
