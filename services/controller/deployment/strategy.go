package deployment

import (
	"slices"

	"k8s.io/utils/ptr"
)

// roll grows the current set as far as maxSurge allows, and shrinks the old ones as far as
// maxUnavailable does.
func (r *rollout) roll() {
	r.ensureCurrent()
	if !slices.ContainsFunc(r.old, (*set).lingers) {
		r.resize(r.current, r.replicas)
		return
	}
	// A move that rests on counts from before the last one could break both bounds.
	if !r.settled() {
		return
	}
	room := max(0, r.replicas+r.maxSurge-total(r.all(), (*set).occupied))
	r.resize(r.current, min(r.replicas, r.current.size()+room))

	// Old pods that do not serve go first, but enough stay to make up the minimum should they
	// recover: the current template may be no better.
	minimum := r.replicas - r.maxUnavailable
	r.shrinkOld(total(r.old, (*set).size)+r.current.available()-minimum, func(s *set) int { return s.size() - s.available() })
	r.shrinkOld(total(r.all(), (*set).available)-minimum, (*set).size)
}

// shrinkOld takes up to budget replicas from the old sets, the earliest first, and from each no
// more than it can spare.
func (r *rollout) shrinkOld(budget int, spare func(*set) int) {
	for _, s := range r.old {
		if cut := min(budget, spare(s)); cut > 0 {
			r.resize(s, s.size()-cut)
			budget -= cut
		}
	}
}

// occupied is how many pods of the set count against maxSurge.
func (s *set) occupied() int { return max(s.size(), int(s.Status.Replicas)) }

// lingers reports whether the set has pods that count against maxSurge, or may have.
func (s *set) lingers() bool { return s.occupied() > 0 || !s.settled() }

// recreate starts no pod of the current template while one of another may be running.
func (r *rollout) recreate() {
	gone := true
	for _, s := range r.old {
		gone = gone && !s.lingers() && ptr.Deref(s.Status.TerminatingReplicas, 0) == 0
		r.resize(s, 0)
	}
	if gone {
		r.ensureCurrent()
		r.resize(r.current, r.replicas)
	}
}
