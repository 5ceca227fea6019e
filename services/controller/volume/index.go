package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
)

// every is the one key of an index that only sets some objects apart. No class can have this name.
const every = "*"

func keyIf(holds bool, keys ...string) []string {
	if holds {
		return keys
	}
	return nil
}

var (
	// waitingByClass has the claims that name no volume, under their class and under every.
	waitingByClass = cache.NewIndex(cache.PersistentVolumeClaims, func(claim *corev1.PersistentVolumeClaim) []string {
		return keyIf(claim.Spec.VolumeName == "", claims.ClassOf(claim), every)
	})
	claimsByVolume = cache.NewIndex(cache.PersistentVolumeClaims, func(claim *corev1.PersistentVolumeClaim) []string {
		return keyIf(claim.Spec.VolumeName != "", claim.Spec.VolumeName)
	})
	freeByClass = cache.NewIndex(cache.PersistentVolumes, func(volume *corev1.PersistentVolume) []string {
		return keyIf(isFree(volume), claims.ClassOfVolume(volume))
	})
	volumesByClaim = cache.NewIndex(cache.PersistentVolumes, func(volume *corev1.PersistentVolume) []string {
		claim, held := claims.Holding(volume)
		return keyIf(held, claim.String())
	})
	volumesByDriver = cache.NewIndex(cache.PersistentVolumes, func(volume *corev1.PersistentVolume) []string {
		if volume.Spec.CSI == nil {
			return nil
		}
		return []string{volume.Spec.CSI.Driver}
	})
	needingAgent = cache.NewIndex(cache.PersistentVolumes, func(volume *corev1.PersistentVolume) []string {
		return keyIf(dockervolume.Unmade(volume) || dockervolume.Condemned(volume), every)
	})
	// attachmentsByVolume leaves out those that somebody else made.
	attachmentsByVolume = cache.NewIndex(cache.VolumeAttachments, func(a *storagev1.VolumeAttachment) []string {
		if name := a.Spec.Source.PersistentVolumeName; name != nil && a.Labels[managedBy] == string(attacher) {
			return []string{*name}
		}
		return nil
	})
)

func isFree(volume *corev1.PersistentVolume) bool {
	return volume != nil && volume.Spec.ClaimRef == nil
}

// sides returns those of a change's two objects that exist and are of a kind.
func sides[T cache.Object](kind cache.Kind[T], c cache.Change) (objects []T) {
	for _, side := range slices.Compact([]cache.Object{c.Before, c.After}) {
		if object, ok := side.(T); ok && c.Resource == kind.Resource {
			objects = append(objects, object)
		}
	}
	return objects
}
