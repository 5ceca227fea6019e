package volume

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Binding finds each claim a volume, or asks for one to be made.
var Binding = reconcile.Controller{Name: "volume-binding", Keys: claimKeys, Plan: planClaim}

func claimKeys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	switch latest := c.Latest().(type) {
	case *corev1.PersistentVolumeClaim:
		return []cache.Ref{c.Ref}
	case *corev1.PersistentVolume:
		for _, volume := range sides(cache.PersistentVolumes, c) {
			if claim, held := claims.Holding(volume); held {
				keys = append(keys, claim)
			}
			// Those who lost this volume to another claim should not wait out a back-off.
			if isFree(volume) || c.After == nil {
				keys = append(keys, refsOf(waitingByClass.Lookup(s, claims.ClassOfVolume(volume)))...)
			}
		}
		return append(keys, refsOf(claimsByVolume.Lookup(s, c.Name))...)
	case *corev1.Pod:
		if c.Before == nil || c.After == nil {
			return claims.Of(latest)
		}
	case *corev1.Event:
		// A warning that still holds has to outlast the hour for which an Event is kept.
		if about := latest.InvolvedObject; c.After == nil && latest.Type == corev1.EventTypeWarning && about.Kind == "PersistentVolumeClaim" {
			return []cache.Ref{cache.PersistentVolumeClaims.Ref(about.Namespace, about.Name)}
		}
	}
	if c.Resource == cache.StorageClasses.Resource || agentsChanged(c) {
		return refsOf(waitingByClass.Lookup(s, every))
	}
	return nil
}

func planClaim(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	switch claim, ok := cache.PersistentVolumeClaims.Get(s, key.Namespace, key.Name); {
	case !ok:
	case metav1.HasAnnotation(claim.ObjectMeta, claims.BindCompleted):
		plan.Do(keepBound(s, claim)...)
	case claim.DeletionTimestamp != nil:
	case claim.Spec.VolumeName != "":
		plan.Do(bindNamed(s, claim)...)
	default:
		plan.Do(bindAny(s, claim)...)
	}
	return plan
}

// keepBound is for a claim that has been bound before.
func keepBound(s *cache.State, claim *corev1.PersistentVolumeClaim) []client.Write {
	volume, ok := cache.PersistentVolumes.Get(s, "", claim.Spec.VolumeName)
	reason, message := "ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!"
	switch {
	case !ok, isFree(volume) && volume.DeletionTimestamp != nil:
	case isFree(volume), claims.Promised(volume, claim):
		return bind(claim, volume)
	default:
		reason, message = "ClaimMisbound", "Two claims are bound to the same volume, this one is bound incorrectly"
	}
	if claim.Status.Phase == corev1.ClaimLost {
		return nil
	}
	lost := claim.DeepCopy()
	lost.Status.Phase, lost.Status.AccessModes, lost.Status.Capacity = corev1.ClaimLost, nil, nil
	return []client.Write{client.UpdateStatus(lost), binder.Warning(claim, reason, "%s", message)}
}

// bindNamed is for a claim whose author has chosen its volume.
func bindNamed(s *cache.State, claim *corev1.PersistentVolumeClaim) []client.Write {
	volume, ok := cache.PersistentVolumes.Get(s, "", claim.Spec.VolumeName)
	switch {
	case !ok:
		return once(s, binder.Normal(claim, "FailedBinding", "volume %q does not exist", claim.Spec.VolumeName))
	case !isFree(volume) && !claims.Promised(volume, claim):
		return once(s, binder.Warning(claim, "FailedBinding", "volume %q already bound to a different claim.", volume.Name))
	case dockervolume.Unmade(volume):
		return nil
	}
	if why := mismatch(claim, volume); why != "" {
		return once(s, binder.Warning(claim, "VolumeMismatch", "Cannot bind to requested volume %q: %s", volume.Name, why))
	}
	return bind(claim, volume)
}

// mismatch says why a claim cannot have the volume that it names. Where each names the other, the
// volume's author has agreed to any difference.
func mismatch(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) string {
	switch {
	case volume.DeletionTimestamp != nil:
		return "the volume is marked for deletion"
	case isFree(volume):
		return claims.Mismatch(claim, volume)
	}
	return ""
}

// bindAny prefers a volume that is kept for the claim. Of the free ones it takes those with the
// fewest access modes first, and then the smallest.
func bindAny(s *cache.State, claim *corev1.PersistentVolumeClaim) []client.Write {
	name := claims.ClassOf(claim)
	class, _ := cache.StorageClasses.Get(s, "", name)
	choices := [][]*corev1.PersistentVolume{volumesByClaim.Lookup(s, cache.RefOf(claim).String())}
	if !waitsForPod(class) {
		for _, volume := range freeByClass.Lookup(s, name) {
			modes := max(1, len(volume.Spec.AccessModes))
			for len(choices) <= modes {
				choices = append(choices, nil)
			}
			choices[modes] = append(choices[modes], volume)
		}
	}
	for _, volumes := range choices {
		switch volume, err := claims.Choose(claim, volumes, nil); {
		case err != nil:
			return once(s, binder.Warning(claim, "FailedBinding", "%v", err))
		case volume == nil:
		case dockervolume.Unmade(volume):
			return nil
		default:
			return bind(claim, volume)
		}
	}
	return askForVolume(s, claim, class)
}
