package deployment

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/internal/client"
)

// rollout is a Deployment's ReplicaSets while a plan works on them.
type rollout struct {
	deployment *appsv1.Deployment
	// current has the Deployment's template. It is nil until the strategy lets it be made.
	current *set
	// old are the others, from the earliest revision.
	old []*set

	replicas, maxSurge, maxUnavailable int
}

// set is a ReplicaSet as the plan will leave it.
type set struct {
	*appsv1.ReplicaSet
	// stored is nil for one that the plan creates.
	stored *appsv1.ReplicaSet
}

func (s *set) size() int { return int(*s.Spec.Replicas) }

func (s *set) storedSize() int {
	if s.stored == nil {
		return 0
	}
	return int(*s.stored.Spec.Replicas)
}

func (s *set) available() int { return min(s.size(), int(s.Status.AvailableReplicas)) }

// settled reports whether the set's status describes the pods that its stored spec has led to.
func (s *set) settled() bool { return s.Status.ObservedGeneration >= s.Generation }

func newRollout(d *appsv1.Deployment, owned []*appsv1.ReplicaSet) *rollout {
	r := &rollout{deployment: d, replicas: int(*d.Spec.Replicas)}
	slices.SortStableFunc(owned, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(cmp.Compare(revisionOf(a), revisionOf(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	for _, stored := range owned {
		r.old = append(r.old, &set{stored.DeepCopy(), stored})
	}
	for i, s := range slices.Backward(r.old) {
		if sameTemplate(s.Spec.Template, d.Spec.Template) {
			r.current, r.old = s, slices.Delete(r.old, i, i+1)
			break
		}
	}

	if limits := d.Spec.Strategy.RollingUpdate; limits != nil && !r.recreates() && r.replicas > 0 {
		// Validation has refused what these cannot parse.
		surge, _ := intstr.GetScaledValueFromIntOrPercent(limits.MaxSurge, r.replicas, true)
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(limits.MaxUnavailable, r.replicas, false)
		if surge == 0 && unavailable == 0 {
			unavailable = 1 // Rounding has left no room to move.
		}
		r.maxSurge, r.maxUnavailable = min(surge, math.MaxInt32-r.replicas), min(unavailable, r.replicas)
	}
	return r
}

func (r *rollout) recreates() bool {
	return r.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

func (r *rollout) creating() bool { return r.current != nil && r.current.stored == nil }

// all returns every set, the current one last.
func (r *rollout) all() []*set {
	if r.current == nil {
		return slices.Clone(r.old)
	}
	return append(slices.Clone(r.old), r.current)
}

func (r *rollout) settled() bool {
	return !slices.ContainsFunc(r.all(), func(s *set) bool { return !s.settled() })
}

func total(sets []*set, of func(*set) int) (sum int) {
	for _, s := range sets {
		sum += of(s)
	}
	return sum
}

// move decides the next size of each set.
func (r *rollout) move() {
	switch {
	case r.deployment.Spec.Paused:
		r.scale()
	case r.recreates():
		r.recreate()
	case r.rescaled():
		r.scale()
		r.ensureCurrent()
	default:
		r.roll()
	}
	if r.current != nil {
		r.promote()
	}
}

func (r *rollout) writes() (writes []client.Write) {
	for _, s := range r.all() {
		if s.stored == nil {
			writes = append(writes, client.Create(s.ReplicaSet))
		} else if !equality.Semantic.DeepEqual(s.stored, s.ReplicaSet) {
			writes = append(writes, client.Update(s.ReplicaSet))
		}
		if from, to := s.storedSize(), s.size(); from != to {
			direction := "up"
			if to < from {
				direction = "down"
			}
			writes = append(writes, source.Normal(r.deployment, "ScalingReplicaSet", "Scaled %s replica set %s from %d to %d", direction, s.Name, from, to))
		}
	}
	return writes
}
