// Package garbage deletes objects whose owners are gone, and finishes the deletion of owners
// that wait for their dependents. It works on metadata alone, and so on every kind.
package garbage

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Collector is the garbage collector. It keeps no graph and asks the gateway nothing: the view is
// ordered, so an owner that a dependent names and that the view lacks has been deleted.
var Collector = reconcile.Controller{Name: "garbage-collector", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Before != nil && (c.After == nil || c.After.GetUID() != c.Before.GetUID()) {
		keys = s.Dependents(c.Before.GetUID())
	}
	if c.After != nil {
		// Owners that are the same as before count too: a new snapshot may have brought their kind.
		if held(c.After) || len(c.After.GetOwnerReferences()) > 0 {
			keys = append(keys, c.Ref)
		}
		if heldBy(c.After, metav1.FinalizerDeleteDependents) {
			keys = append(keys, s.Dependents(c.After.GetUID())...)
		}
	}
	for _, side := range []cache.Object{c.Before, c.After} {
		if side == nil {
			continue
		}
		for _, reference := range side.GetOwnerReferences() {
			if ref, ok := resolve(s, c.Namespace, reference); ok && s.Get(ref) != nil && held(s.Get(ref)) {
				keys = append(keys, ref)
			}
		}
	}
	return keys
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	switch object := s.Get(key); {
	case object == nil:
	case heldBy(object, metav1.FinalizerOrphanDependents):
		return orphanDependents(s, key, object)
	case heldBy(object, metav1.FinalizerDeleteDependents):
		if !blocked(s, object) {
			plan.Do(ownership.RemoveFinalizer(key, object, metav1.FinalizerDeleteDependents))
		}
	case object.GetDeletionTimestamp() == nil:
		warnOfMisplacedOwners(&plan, s, key, object)
		plan.Do(collect(s, key, object)...)
	}
	return plan
}

// collect deletes an object if no owner keeps it, and otherwise drops the owners that do not.
func collect(s *cache.State, key cache.Ref, object cache.Object) []client.Write {
	var keepers []metav1.OwnerReference
	var awaited bool
	for _, reference := range object.GetOwnerReferences() {
		ref, known := resolve(s, key.Namespace, reference)
		switch owner := s.Get(ref); {
		case !known:
			keepers = append(keepers, reference)
		case owner == nil || owner.GetUID() != reference.UID:
		case heldBy(owner, metav1.FinalizerDeleteDependents):
			awaited = true
		default:
			keepers = append(keepers, reference)
		}
	}
	if len(keepers) == len(object.GetOwnerReferences()) {
		return nil
	}
	if len(keepers) > 0 {
		return []client.Write{ownership.SetOwners(key, object, keepers)}
	}

	policy := metav1.DeletePropagationBackground
	switch finalizers := object.GetFinalizers(); {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents), awaited && len(dependents(s, object)) > 0:
		policy = metav1.DeletePropagationForeground
	}
	// The resourceVersion saves an object that has just been given another owner.
	options := metav1.NewRVDeletionPrecondition(object.GetResourceVersion())
	options.PropagationPolicy = &policy
	return []client.Write{client.Delete(key, *options)}
}

// resolve returns where the owner of an object in namespace would be. It returns false if nobody
// can tell: the kind is not in the view, or is namespaced while the object is not. Only in the
// first case is the resource empty.
func resolve(s *cache.State, namespace string, owner metav1.OwnerReference) (cache.Ref, bool) {
	for _, resource := range s.Resources {
		if resource.Kind != owner.Kind || groupOf(resource.APIVersion) != groupOf(owner.APIVersion) {
			continue
		}
		if !resource.Namespaced {
			return cache.Ref{Resource: resource.Name, Name: owner.Name}, true
		}
		return cache.Ref{Resource: resource.Name, Namespace: namespace, Name: owner.Name}, namespace != ""
	}
	return cache.Ref{}, false
}

func groupOf(apiVersion string) string { return schema.FromAPIVersionAndKind(apiVersion, "").Group }
