package volume

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Reclaiming keeps the phase of each volume that is not bound, and carries out its reclaim policy.
var Reclaiming = reconcile.Controller{Name: "volume-reclaiming", Keys: volumeKeys, Plan: planVolume}

func volumeKeys(s *cache.State, c cache.Change) []cache.Ref {
	switch {
	case c.Resource == cache.PersistentVolumes.Resource:
		return []cache.Ref{c.Ref}
	case c.Resource == cache.PersistentVolumeClaims.Resource:
		return refsOf(volumesByClaim.Lookup(s, c.Ref.String()))
	case agentsChanged(c):
		return refsOf(needingAgent.Lookup(s, every))
	}
	return nil
}

func planVolume(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	volume, ok := cache.PersistentVolumes.Get(s, "", key.Name)
	if !ok {
		return plan
	}
	next := volume.DeepCopy()
	var more []client.Write
	released := followClaim(s, next)
	if released {
		more = release(next)
	}
	if dockervolume.Handle(volume) != "" {
		more = append(more, tendDockerVolume(s, next, released)...)
	}
	plan.Do(append(rewriteVolume(volume, next), more...)...)
	return plan
}

// followClaim frees a volume that no claim has ever used, and reports whether one has left it. The
// view is in order, so a claim that a volume knows by its UID and the view lacks has truly gone.
func followClaim(s *cache.State, volume *corev1.PersistentVolume) (released bool) {
	ref, held := claims.Holding(volume)
	if !held || volume.Spec.ClaimRef.UID == "" {
		setPhase(volume, corev1.VolumeAvailable, "")
		return false
	}
	claim, ok := cache.PersistentVolumeClaims.Get(s, ref.Namespace, ref.Name)
	madeForIt := metav1.HasAnnotation(volume.ObjectMeta, claims.ProvisionedBy) &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	switch {
	case !ok || claim.UID != volume.Spec.ClaimRef.UID:
		return true
	case claim.Spec.VolumeName == "" || claim.Spec.VolumeName == volume.Name:
		// A volume that was deleted before its binding will never be bound.
		return volume.DeletionTimestamp != nil && !metav1.HasAnnotation(claim.ObjectMeta, claims.BindCompleted)
	case madeForIt:
		return true
	case metav1.HasAnnotation(volume.ObjectMeta, claims.BoundByController):
		volume.Spec.ClaimRef = nil
		delete(volume.Annotations, claims.BoundByController)
	default:
		volume.Spec.ClaimRef.UID = ""
	}
	setPhase(volume, corev1.VolumeAvailable, "")
	return false
}

// release marks a volume as Released, or as Failed if nobody will do what its policy asks.
func release(volume *corev1.PersistentVolume) []client.Write {
	maker := volume.Annotations[claims.ProvisionedBy]
	hasDeleter := volume.Spec.CSI != nil || maker != "" && !strings.HasPrefix(maker, "kubernetes.io/")
	var reason, message string
	switch policy := volume.Spec.PersistentVolumeReclaimPolicy; {
	case policy == corev1.PersistentVolumeReclaimRecycle:
		reason, message = "VolumeFailedRecycle", "Wherry does not recycle volumes. Empty it by hand, and remove its claimRef."
	case policy == corev1.PersistentVolumeReclaimDelete && !hasDeleter:
		reason, message = "VolumeFailedDelete", "No provisioner made this volume, so none deletes it. Remove its data and the PersistentVolume by hand."
	default:
		setPhase(volume, corev1.VolumeReleased, "")
		return nil
	}
	if volume.Status.Message == message {
		return nil
	}
	setPhase(volume, corev1.VolumeFailed, message)
	return []client.Write{binder.Warning(volume, reason, "%s", message)}
}

// tendDockerVolume gives a volume's errand to a node that can run it, and keeps the finalizer for as
// long as there may be one.
func tendDockerVolume(s *cache.State, volume *corev1.PersistentVolume, released bool) (writes []client.Write) {
	deleted, guarded := volume.DeletionTimestamp != nil, slices.Contains(volume.Finalizers, dockervolume.Finalizer)
	if !deleted && !guarded {
		volume.Finalizers, guarded = append(volume.Finalizers, dockervolume.Finalizer), true
	}
	send := func(errand string) {
		if node := agentFor(s, volume, volume.Annotations[errand]); node != "" {
			metav1.SetMetaDataAnnotation(&volume.ObjectMeta, errand, node)
		}
	}
	switch {
	case dockervolume.Unmade(volume):
		// A removal waits its turn, or a late creation could undo it.
		send(dockervolume.CreateOn)
	case guarded && dockervolume.Condemned(volume):
		if send(dockervolume.RemoveOn); !deleted {
			writes = append(writes, ownership.Delete(volume))
		}
	default:
		delete(volume.Annotations, dockervolume.RemoveOn)
		if deleted && (released || volume.Status.Phase == corev1.VolumeAvailable) {
			volume.Finalizers = slices.DeleteFunc(volume.Finalizers, func(name string) bool { return name == dockervolume.Finalizer })
		}
	}
	return writes
}
