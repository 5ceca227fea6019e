package pods

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/reconcile"
)

// ShortestLife keeps a pod that fails as soon as it is made from being replaced in a tight loop.
const ShortestLife = 10 * time.Second

// Clock answers the questions whose answers change with time alone, and has the plan made again
// when one does.
type Clock struct {
	Plan            *reconcile.Plan
	Now             time.Time
	MinReadySeconds int32
}

// Available reports whether a pod, which may be nil, is staying and has been ready for long enough.
func (c Clock) Available(pod *corev1.Pod) bool {
	if pod == nil || !Active(pod) {
		return false
	}
	wait, ready := AvailableIn(pod, c.MinReadySeconds, c.Now)
	return ready && c.over(wait)
}

// Replaceable reports whether a pod has finished, and it is time to make way for another.
func (c Clock) Replaceable(pod *corev1.Pod) bool {
	return Finished(pod) && pod.DeletionTimestamp == nil && c.over(pod.CreationTimestamp.Add(ShortestLife).Sub(c.Now))
}

func (c Clock) over(wait time.Duration) bool {
	if wait > 0 {
		c.Plan.LookAgainIn(wait)
	}
	return wait <= 0
}
