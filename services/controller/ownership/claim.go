// Package ownership is how a controller comes by its dependents: it names new ones, adopts
// orphans that its selector matches, and releases those that it no longer matches.
package ownership

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// claimsAtOnce bounds the transaction that Claim returns.
const claimsAtOnce = 100

// Reference returns the ownerReference that makes owner an object's controller.
func Reference(owner cache.Object) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, schema.FromAPIVersionAndKind(cache.TypeOf(owner)))
}

// Claim returns the objects of a kind that owner controls. If some must first be adopted or
// released, it returns the transaction that does so, and the caller should plan nothing else.
func Claim[T cache.Object](s *cache.State, kind cache.Kind[T], owner cache.Object, selector labels.Selector) (owned []T, claims []client.Write) {
	return ClaimIf(s, kind, owner, selector, func(T) bool { return true })
}

// ClaimIf is Claim for an owner whose dependents must also be eligible.
func ClaimIf[T cache.Object](s *cache.State, kind cache.Kind[T], owner cache.Object, selector labels.Selector, eligible func(T) bool) (owned []T, claims []client.Write) {
	leaving := owner.GetDeletionTimestamp() != nil
	for _, object := range kind.OwnedBy(s, owner.GetUID()) {
		switch {
		case !metav1.IsControlledBy(object, owner) || object.GetNamespace() != owner.GetNamespace():
		case selector.Matches(labels.Set(object.GetLabels())) && eligible(object):
			owned = append(owned, object)
		case !leaving:
			claims = append(claims, SetOwners(cache.RefOf(object), object, Without(object, owner.GetUID())))
		}
	}
	if leaving {
		return owned, nil
	}
	for _, object := range kind.Matching(s, owner.GetNamespace(), selector) {
		if metav1.GetControllerOfNoCopy(object) == nil && object.GetDeletionTimestamp() == nil && eligible(object) {
			owners := append(Without(object, owner.GetUID()), Reference(owner))
			claims = append(claims, SetOwners(cache.RefOf(object), object, owners))
		}
	}
	if len(claims) == 0 {
		return owned, nil
	}
	// The last write changes nothing, but is refused if the owner has been deleted meanwhile.
	// What it had adopted would then be collected as garbage.
	return owned, append(claims[:min(len(claims), claimsAtOnce)], client.UpdateStatus(owner))
}

// Claimants returns the owners of a kind that must look at a change to a possible dependent: its
// controller before and after, and those who could adopt it.
func Claimants[T cache.Object](s *cache.State, kind cache.Kind[T], c cache.Change, selectorOf func(T) labels.Selector) []cache.Ref {
	var keys []cache.Ref
	for _, side := range []cache.Object{c.Before, c.After} {
		if side == nil {
			continue
		}
		if controller := metav1.GetControllerOfNoCopy(side); controller != nil {
			if owner, ok := kind.Get(s, c.Namespace, controller.Name); ok && owner.GetUID() == controller.UID {
				keys = append(keys, cache.RefOf(owner))
			}
		}
	}
	if upForAdoption(c) {
		for _, owner := range kind.In(s, c.Namespace) {
			if selectorOf(owner).Matches(labels.Set(c.After.GetLabels())) {
				keys = append(keys, cache.RefOf(owner))
			}
		}
	}
	return slices.Compact(keys)
}

func upForAdoption(c cache.Change) bool {
	if c.After == nil || metav1.GetControllerOfNoCopy(c.After) != nil {
		return false
	}
	return c.Before == nil || c.Before.GetUID() != c.After.GetUID() ||
		metav1.GetControllerOfNoCopy(c.Before) != nil || !maps.Equal(c.Before.GetLabels(), c.After.GetLabels())
}

// Selector converts a workload's selector. One that validation would have refused matches nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}
