package volume

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// Whatever users and nodes do, and however plans interleave: no volume serves two claims, a bound
// claim has its data, what is retained stays, and nothing else is left behind.
func TestDataIsNeitherSharedNorLostNorLeaked(t *testing.T) {
	plantest.Seeds(t, 150, func(t *testing.T, chance *rand.Rand) {
		s := newScene(t)
		s.Chance = chance
		s.class("deleted", "")
		s.class("kept", "reclaimPolicy: Retain")
		served, retained := map[types.UID]types.UID{}, map[string]bool{}
		s.Check = func() {
			for _, claim := range cache.PersistentVolumeClaims.All(s.State) {
				if claim.Status.Phase == corev1.ClaimPending {
					continue
				}
				volume, ok := cache.PersistentVolumes.Get(s.State, "", claim.Spec.VolumeName)
				if !ok || claim.Status.Phase != corev1.ClaimBound || volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef.UID != claim.UID {
					t.Fatalf("claim %v has the volume %v", claim, volume)
				}
				if earlier, used := served[volume.UID]; used && earlier != claim.UID {
					t.Fatalf("%s has served two claims", volume.Name)
				}
				if served[volume.UID] = claim.UID; volume.Spec.CSI != nil && s.disks[volume.Name] == "" {
					t.Fatalf("claim %s is bound, and has no data", claim.Name)
				}
				if volume.Spec.CSI != nil && volume.Spec.StorageClassName == "kept" {
					retained[volume.Name] = true
				}
			}
		}
		for i := range 50 {
			s.disturb(chance, i)
			s.Check()
			for range chance.IntN(8) {
				s.Move()
			}
		}

		s.node("a", "main", true)
		s.settle()
		for _, claim := range cache.PersistentVolumeClaims.All(s.State) {
			for _, volume := range freeByClass.Lookup(s.State, *claim.Spec.StorageClassName) {
				if claim.Status.Phase == corev1.ClaimPending && mismatch(claim, volume) == "" {
					t.Fatalf("claim %s waits, and %s is free", claim.Name, volume.Name)
				}
			}
			if *claim.Spec.StorageClassName != "manual" && claim.Status.Phase != corev1.ClaimBound {
				t.Fatalf("claim %s got no volume", claim.Name)
			}
			s.delete(claim)
		}
		s.settle()
		for _, volume := range cache.PersistentVolumes.All(s.State) {
			if volume.Spec.StorageClassName == "deleted" || volume.DeletionTimestamp != nil {
				t.Fatalf("%v is left", volume)
			}
		}
		for name, class := range s.disks {
			if class == "deleted" {
				t.Fatalf("the Docker volume %s is left", name)
			}
		}
		for name := range retained {
			if s.disks[name] == "" {
				t.Fatalf("%s was not retained", name)
			}
		}
	})
}

// disturb does one thing that a user, a node or an agent might.
func (s *scene) disturb(chance *rand.Rand, turn int) {
	name := fmt.Sprint("claim-", chance.IntN(5))
	claim, exists := cache.PersistentVolumeClaims.Get(s.State, "default", name)
	volumes := cache.PersistentVolumes.All(s.State)
	switch roll := chance.IntN(12); {
	case roll < 4 && !exists:
		s.claim(name, fmt.Sprintf("spec: {storageClassName: %s, resources: {requests: {storage: %dGi}}}", []string{"manual", "deleted", "kept"}[chance.IntN(3)], 1+chance.IntN(2)))
	case roll < 2:
		s.delete(claim)
	case roll == 4:
		s.volume(fmt.Sprint("volume-", turn), fmt.Sprintf("spec: {storageClassName: manual, capacity: {storage: %dGi}}", 1+chance.IntN(2)))
	case roll == 5:
		s.node([]string{"a", "b"}[chance.IntN(2)], "main", chance.IntN(2) == 0)
	case len(volumes) == 0:
	case roll == 6:
		s.delete(volumes[chance.IntN(len(volumes))])
	default:
		for _, volume := range volumes {
			if chance.IntN(2) == 0 {
				s.runErrand(volume)
			}
		}
	}
}
