// Package protection lets a deleted storage object go once nothing uses it.
package protection

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile"
)

const claims = "persistentvolumeclaims"

// finalizers has what admission puts on each resource. Volumes are never bound to claims, so only
// a claim can be in use.
var finalizers = map[string]string{
	claims:                                   "kubernetes.io/pvc-protection",
	"persistentvolumes":                      "kubernetes.io/pv-protection",
	"volumeattributesclasses.storage.k8s.io": "kubernetes.io/vac-protection",
}

// Controller removes the protection finalizers.
var Controller = reconcile.Controller{Name: "storage-protection", Keys: keys, Plan: plan}

func keys(_ *cache.State, c cache.Change) []cache.Ref {
	if finalizers[c.Resource] != "" {
		return []cache.Ref{c.Ref}
	}
	before, _, _ := cache.Pods.Sides(c)
	return claimsOf(before)
}

// claimsOf returns the claims that a pod, which may be nil, holds on to.
func claimsOf(pod *corev1.Pod) (held []cache.Ref) {
	if pod == nil || pod.Spec.NodeName == "" || pods.Finished(pod) {
		return nil
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			held = append(held, cache.Ref{Resource: claims, Namespace: pod.Namespace, Name: source.ClaimName})
		}
	}
	return held
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	object, finalizer := s.Get(key), finalizers[key.Resource]
	if object == nil || object.GetDeletionTimestamp() == nil || !slices.Contains(object.GetFinalizers(), finalizer) {
		return plan
	}
	if !slices.ContainsFunc(cache.Pods.In(s, key.Namespace), func(pod *corev1.Pod) bool { return slices.Contains(claimsOf(pod), key) }) {
		plan.Do(ownership.RemoveFinalizer(key, object, finalizer))
	}
	return plan
}
