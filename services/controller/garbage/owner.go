package garbage

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile"
)

// batch is the most dependents that one plan orphans. Their changes bring the next plan.
const batch = 100

// held reports whether an object's deletion waits for the collector.
func held(object cache.Object) bool {
	return heldBy(object, metav1.FinalizerOrphanDependents) || heldBy(object, metav1.FinalizerDeleteDependents)
}

func heldBy(object cache.Object, finalizer string) bool {
	return object.GetDeletionTimestamp() != nil && slices.Contains(object.GetFinalizers(), finalizer)
}

// dependents leaves out objects whose reference to owner cannot be followed, which would
// otherwise let anybody hold up a deletion in another namespace.
func dependents(s *cache.State, owner cache.Object) []cache.Ref {
	return slices.DeleteFunc(s.Dependents(owner.GetUID()), func(dependent cache.Ref) bool {
		return !slices.ContainsFunc(s.Get(dependent).GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
			ref, ok := resolve(s, dependent.Namespace, reference)
			return ok && reference.UID == owner.GetUID() && s.Get(ref) == owner
		})
	})
}

func orphanDependents(s *cache.State, key cache.Ref, owner cache.Object) (plan reconcile.Plan) {
	left := dependents(s, owner)
	if len(left) == 0 {
		plan.Do(ownership.RemoveFinalizer(key, owner, metav1.FinalizerOrphanDependents))
	}
	for _, ref := range left[:min(len(left), batch)] {
		dependent := s.Get(ref)
		plan.Do(ownership.SetOwners(ref, dependent, ownership.Without(dependent, owner.GetUID())))
	}
	return plan
}

// blocked reports whether an owner that is deleted in the foreground must wait. It does not wait
// for a dependent that in turn waits for it, so a cycle of owners ends.
func blocked(s *cache.State, owner cache.Object) bool {
	return slices.ContainsFunc(blockers(s, owner), func(dependent cache.Object) bool {
		return !waitsFor(s, dependent, owner.GetUID(), map[types.UID]bool{})
	})
}

func blockers(s *cache.State, owner cache.Object) (found []cache.Object) {
	for _, ref := range dependents(s, owner) {
		dependent := s.Get(ref)
		if slices.ContainsFunc(dependent.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
			return reference.UID == owner.GetUID() && ptr.Deref(reference.BlockOwnerDeletion, false)
		}) {
			found = append(found, dependent)
		}
	}
	return found
}

func waitsFor(s *cache.State, object cache.Object, target types.UID, seen map[types.UID]bool) bool {
	if object.GetUID() == target {
		return true
	}
	if seen[object.GetUID()] || !heldBy(object, metav1.FinalizerDeleteDependents) {
		return false
	}
	seen[object.GetUID()] = true
	return slices.ContainsFunc(blockers(s, object), func(dependent cache.Object) bool { return waitsFor(s, dependent, target, seen) })
}
