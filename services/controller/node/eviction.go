package node

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/disruption"
	"wherry.dev/wherry/services/internal/reconcile"
)

const evictionSource events.Source = "taint-eviction-controller"

// Eviction returns the controller that deletes the pods that do not, or no longer, tolerate a
// NoExecute taint of their node.
func Eviction() reconcile.Controller {
	e := &evictor{monitor: newMonitor(), tainted: map[string]map[string]time.Time{}, ready: map[string]bool{}}
	return reconcile.Controller{Name: "taint-eviction", Observe: e.observe, Counting: e.counting, Keys: e.keys, Plan: e.plan}
}

// evictor counts tolerations on the monitor's clock, so they start again after an outage.
type evictor struct {
	*monitor
	// tainted has when each NoExecute taint of a node was first seen. Users' taints carry no time.
	tainted map[string]map[string]time.Time
	ready   map[string]bool
	// quiet is when there last was no Ready node.
	quiet time.Time
}

func (e *evictor) counting() bool { return len(e.tainted) > 0 }

// redate corrects the taints that were seen while the clock stood at before. It was renewed for their
// sake, so however long it had stood, they are no older than one short step.
func (e *evictor) redate(before time.Time) {
	for _, taints := range e.tainted {
		for key, since := range taints {
			if since.Equal(before) {
				taints[key] = latest(since, e.clock.Add(-reconcile.ShortLease/2))
			}
		}
	}
}

func (e *evictor) observe(c cache.Change) {
	before := e.clock
	if e.monitor.observe(c); len(e.ready) == 0 {
		e.quiet = e.clock
	}
	if e.clock.After(before) {
		e.redate(before)
	}
	_, node, ok := cache.Nodes.Sides(c)
	if !ok {
		return
	}
	known := e.tainted[c.Name]
	delete(e.tainted, c.Name)
	delete(e.ready, c.Name)
	if node == nil {
		return
	}
	if statusOf(node, corev1.NodeReady) == corev1.ConditionTrue {
		e.ready[c.Name] = true
	}
	seen := map[string]time.Time{}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		since, old := known[taint.Key]
		if !old {
			since = e.clock
		}
		seen[taint.Key], e.tainted[c.Name] = since, seen
	}
}

func (e *evictor) keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	look := func(candidates ...*corev1.Pod) {
		for _, pod := range candidates {
			if e.due(s, pod) {
				keys = append(keys, cache.RefOf(pod))
			}
		}
	}
	switch _, pod, _ := cache.Pods.Sides(c); {
	case pod != nil:
		look(pod)
	case c.Resource == cache.Nodes.Resource && e.tainted[c.Name] != nil:
		look(podsOn.Lookup(s, c.Name)...)
	case c.Resource == cache.Leases.Resource:
		for name := range e.tainted {
			look(podsOn.Lookup(s, name)...)
		}
	}
	return keys
}

func (e *evictor) plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	if pod, ok := cache.Pods.Get(s, key.Namespace, key.Name); ok && e.due(s, pod) {
		plan.Do(
			client.UpdateStatus(disruption.Mark(pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", now)), ownership.Delete(pod),
			evictionSource.Normal(pod, "TaintManagerEviction", "Marking for deletion Pod %s/%s", pod.Namespace, pod.Name))
	}
	return plan
}

func (e *evictor) due(s *cache.State, pod *corev1.Pod) bool {
	node, ok := cache.Nodes.Get(s, "", pod.Spec.NodeName)
	return ok && pod.DeletionTimestamp == nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		if taint.Effect != corev1.TaintEffectNoExecute {
			return false
		}
		patience, limited := toleration(pod, taint)
		since := latest(e.tainted[node.Name][taint.Key], e.resumed)
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			if since = latest(since, e.quiet); !e.nodeIsAtFault(since) {
				return false
			}
		}
		// A template that leads to a taint which its pods cannot stand would have them evicted and
		// replaced in a tight loop.
		if metav1.GetControllerOfNoCopy(pod) != nil && arrival(pod).After(since) {
			patience = max(patience, pods.ShortestLife)
		}
		return limited && (patience <= 0 || e.clock.Sub(latest(since, arrival(pod))) >= patience)
	})
}

// nodeIsAtFault reports whether a node's trouble is its own: another has been heard since it began,
// and every node has had time to report since the control plane, or the first of them, came back.
func (e *evictor) nodeIsAtFault(since time.Time) bool {
	if e.clock.Sub(latest(e.resumed, e.quiet)) < gracePeriod {
		return false
	}
	for name := range e.ready {
		if e.heard[name].After(since) {
			return true
		}
	}
	return false
}

// toleration returns how long a pod stands a taint, and false if that is for ever. As in
// Kubernetes, the first toleration that matches decides.
func toleration(pod *corev1.Pod, taint corev1.Taint) (time.Duration, bool) {
	for _, t := range pod.Spec.Tolerations {
		if !t.ToleratesTaint(logr.Discard(), &taint, false) {
			continue
		}
		if t.TolerationSeconds == nil {
			return 0, false
		}
		return reconcile.Seconds(*t.TolerationSeconds), true
	}
	return 0, true
}

// arrival returns when a pod was given its node.
func arrival(pod *corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
