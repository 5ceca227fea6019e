package pods

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// grants has the resizes that were accepted and that no stored status shows yet, so that two pods
// are not given the same room. Its zero value is ready.
type grants struct {
	mu       sync.Mutex
	requests map[types.UID]corev1.ResourceList
}

// ask grants a pod its spec's resources, or says why not.
func (g *grants) ask(pod *corev1.Pod, view *cache.Cache, allocatable corev1.ResourceList) plan.Hold {
	g.mu.Lock()
	defer g.mu.Unlock()
	var others []corev1.ResourceList
	view.Read(func(s *cache.State) {
		for _, other := range cache.Pods.All(s) {
			switch requests, granted := g.requests[other.UID]; {
			case other.UID == pod.UID, finished(other):
			case granted:
				others = append(others, requests)
			default:
				others = append(others, plan.Requests(plan.AsReported(other, other.Status)))
			}
		}
	})
	hold := plan.Judge(pod, allocatable, others)
	if delete(g.requests, pod.UID); hold.Reason == "" {
		if g.requests == nil {
			g.requests = map[types.UID]corev1.ResourceList{}
		}
		g.requests[pod.UID] = plan.Requests(pod)
	}
	return hold
}

func (g *grants) withdraw(uid types.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.requests, uid)
}

// refusal says why a pod cannot run. If only a resize is at fault, it runs as it was.
func refusal(pod *corev1.Pod) string {
	why := recipe.Refusal(pod)
	if why != "" && recipe.Refusal(plan.AsReported(pod, pod.Status)) == "" {
		return ""
	}
	return why
}

// judgeResize decides whether the pod may have the resources that its spec now names.
func (w *worker) judgeResize(now time.Time) {
	var hold plan.Hold
	switch {
	case finished(w.seen.Pod) || !plan.Resized(w.seen.Pod):
		w.grants.withdraw(w.id.UID)
	case recipe.Refusal(w.seen.Pod) != "":
		hold = plan.Hold{Reason: corev1.PodReasonInfeasible, Message: recipe.Refusal(w.seen.Pod)}
	default:
		hold = w.grants.ask(w.seen.Pod, w.View, w.sources.Allocatable)
	}
	// Downward API volumes show the resources that are granted.
	if hold.Reason != w.seen.Hold.Reason {
		w.remount = now
	}
	w.seen.Hold = hold
}
