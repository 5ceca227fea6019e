package statefulset

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/pods"
)

// move fills the ordinals that lack a pod, then empties those that should have none, then replaces
// the pods of other revisions. An ordered set takes a step only when all before it is available.
func (r *roster) move() {
	if r.fill() && r.shrink() {
		r.roll()
	}
}

func (r *roster) ordered() bool {
	return r.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (r *roster) full() bool { return len(r.Plan.Steps) >= pods.Batch }

func (r *roster) descending() []int {
	ordinals := slices.Sorted(maps.Keys(r.members))
	slices.Reverse(ordinals)
	return ordinals
}

// fill and shrink report whether the next kind of step may follow.
func (r *roster) fill() bool {
	for ordinal := r.first; ordinal < r.end; ordinal++ {
		switch pod := r.members[ordinal]; {
		case pod == nil:
			r.create(ordinal)
		case r.Replaceable(pod):
			r.delete(pod, source.Warning(r.set, "RecreatingFailedPod", "StatefulSet %s/%s is recreating failed Pod %s", r.set.Namespace, r.set.Name, pod.Name))
		case r.Available(pod):
			continue
		}
		if r.ordered() || r.full() {
			return false
		}
	}
	return true
}

func (r *roster) shrink() bool {
	leaving := slices.DeleteFunc(r.descending(), r.wants)
	down := func(ordinal int) bool { return !pods.Finished(r.members[ordinal]) && !r.Available(r.members[ordinal]) }
	for i, ordinal := range leaving {
		pod := r.members[ordinal]
		// One that is down may be catching up, and could be needed if one below it is down too.
		waits := r.ordered() && down(ordinal) && slices.ContainsFunc(leaving[i+1:], down)
		if pod.DeletionTimestamp == nil && !waits && len(r.claimWrites(ordinal)) == 0 {
			r.delete(pod)
		}
		if r.ordered() || r.full() {
			return false
		}
	}
	return true
}

func (r *roster) roll() {
	if r.set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return
	}
	replicas := r.end - r.first
	// Validation has refused what this cannot parse.
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(r.limits().MaxUnavailable, intstr.FromInt32(1)), replicas, false)
	budget := max(allowed, 1) - replicas
	var outdated []*corev1.Pod
	for _, ordinal := range r.descending() {
		pod := r.members[ordinal]
		if r.wants(ordinal) && r.Available(pod) {
			budget++
		}
		if r.wants(ordinal) && !r.heldBack(ordinal) && pods.Active(pod) && !isOf(pod, r.update) {
			outdated = append(outdated, pod)
		}
	}
	for _, pod := range outdated {
		switch {
		case r.full():
		case !pods.Ready(pod):
			r.delete(pod)
		case budget > 0:
			r.delete(pod)
			budget--
		}
	}
}

func (r *roster) limits() appsv1.RollingUpdateStatefulSetStrategy {
	return ptr.Deref(r.set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
}

// heldBack reports whether an ordinal is below the partition, and so keeps the current revision.
func (r *roster) heldBack(ordinal int) bool {
	return ordinal-r.first < int(ptr.Deref(r.limits().Partition, 0))
}
