package deployment

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each set in use remembers what the Deployment asked for when it was last sized.
const (
	desiredReplicasKey = "deployment.kubernetes.io/desired-replicas"
	maxReplicasKey     = "deployment.kubernetes.io/max-replicas"
)

func (r *rollout) resize(s *set, size int) {
	if size == 0 && s.size() == 0 && s != r.current {
		return
	}
	s.Spec.Replicas = new(int32(size))
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, desiredReplicasKey, strconv.Itoa(r.replicas))
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, maxReplicasKey, strconv.Itoa(r.replicas+r.maxSurge))
}

func (r *rollout) inUse() []*set {
	return slices.DeleteFunc(r.all(), func(s *set) bool { return s.size() == 0 })
}

// rescaled reports whether the Deployment's replicas have changed since its sets were sized.
func (r *rollout) rescaled() bool {
	return slices.ContainsFunc(r.inUse(), func(s *set) bool {
		desired, ok := s.Annotations[desiredReplicasKey]
		return ok && desired != strconv.Itoa(r.replicas)
	})
}

// scale follows the Deployment's replicas without taking a rollout any further.
func (r *rollout) scale() {
	all, inUse := r.all(), r.inUse()
	switch {
	case len(all) == 0:
	case len(inUse) == 0:
		r.resize(all[len(all)-1], r.replicas)
	case len(inUse) == 1:
		r.resize(inUse[0], r.replicas)
	case r.rescaled():
		r.share(inUse, r.replicas+r.maxSurge)
	}
}

// share divides replicas among sets in proportion to their sizes, so that scaling does not bet
// everything on a template that has yet to prove itself.
func (r *rollout) share(sets []*set, replicas int) {
	before := total(sets, (*set).size)
	// What rounding leaves over goes to those that lost most by it, and then to the earlier.
	slices.SortStableFunc(sets, func(a, b *set) int { return cmp.Compare(b.size()*replicas%before, a.size()*replicas%before) })
	leftOver := replicas - total(sets, func(s *set) int { return s.size() * replicas / before })
	for i, s := range sets {
		size := s.size() * replicas / before
		if i < leftOver {
			size++
		}
		r.resize(s, size)
	}
}
