// Package protection lets a deleted storage object go once nothing uses it.
package protection

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/reconcile"
)

const attributesClasses = "volumeattributesclasses.storage.k8s.io"

// finalizers has what admission puts on each resource.
var finalizers = map[string]string{
	cache.PersistentVolumeClaims.Resource: "kubernetes.io/pvc-protection",
	cache.PersistentVolumes.Resource:      "kubernetes.io/pv-protection",
	attributesClasses:                     "kubernetes.io/vac-protection",
}

// Controller removes the protection finalizers.
var Controller = reconcile.Controller{Name: "storage-protection", Keys: keys, Plan: plan}

func keys(_ *cache.State, c cache.Change) []cache.Ref {
	pod, _, _ := cache.Pods.Sides(c)
	refs := claims.Of(pod)
	if finalizers[c.Resource] != "" {
		refs = append(refs, c.Ref)
	}
	for _, name := range attributesOf(c.Before) {
		refs = append(refs, cache.Ref{Resource: attributesClasses, Name: name})
	}
	return refs
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	object, finalizer := s.Get(key), finalizers[key.Resource]
	if object != nil && object.GetDeletionTimestamp() != nil && slices.Contains(object.GetFinalizers(), finalizer) && !inUse(s, object) {
		plan.Do(ownership.RemoveFinalizer(key, object, finalizer))
	}
	return plan
}

func inUse(s *cache.State, object cache.Object) bool {
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return slices.ContainsFunc(claims.Users(s, cache.RefOf(object)), func(pod *corev1.Pod) bool { return holds(pod, object) })
	case *corev1.PersistentVolume:
		return object.Status.Phase == corev1.VolumeBound
	}
	return anyHas(cache.PersistentVolumeClaims.All(s), object.GetName()) || anyHas(cache.PersistentVolumes.All(s), object.GetName())
}

// holds is true even of a pod that has finished. One that has been deleted lets go of its own
// ephemeral claim, because a foreground deletion has it wait for that claim.
func holds(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	stopped := pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
	return pod.Spec.NodeName != "" && (!stopped || !metav1.IsControlledBy(claim, pod))
}

func anyHas[T cache.Object](objects []T, class string) bool {
	return slices.ContainsFunc(objects, func(object T) bool { return slices.Contains(attributesOf(object), class) })
}

// attributesOf returns the VolumeAttributesClasses that an object has, or is on its way to.
func attributesOf(object cache.Object) []string {
	var names []string
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		names = []string{
			ptr.Deref(object.Spec.VolumeAttributesClassName, ""), ptr.Deref(object.Status.CurrentVolumeAttributesClassName, ""),
			ptr.Deref(object.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
		}
	case *corev1.PersistentVolume:
		names = []string{ptr.Deref(object.Spec.VolumeAttributesClassName, "")}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
