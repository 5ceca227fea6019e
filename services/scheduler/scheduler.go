package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/scheduler/placement"
)

// batch is the most pods that one plan writes to. Their changes bring the next plan.
const batch = 128

// everyPod is the only key. Plans therefore run one at a time, each after the cache shows the
// bindings of the last, and no room on a node is given away twice.
var everyPod = cache.Ref{Resource: cache.Pods.Resource}

type scheduler struct {
	cluster *placement.Cluster
	pending map[cache.Ref]*placement.Pod
}

func newScheduler() reconcile.Controller {
	s := &scheduler{cluster: placement.NewCluster(), pending: map[cache.Ref]*placement.Pod{}}
	return reconcile.Controller{Name: "scheduler", Observe: s.observe, Keys: s.keys, Plan: s.plan}
}

func (s *scheduler) observe(c cache.Change) {
	if _, node, ok := cache.Nodes.Sides(c); ok {
		s.cluster.SetNode(c.Name, node)
	}
	before, after, ok := cache.Pods.Sides(c)
	if !ok {
		return
	}
	delete(s.pending, c.Ref)
	if waiting(after) {
		s.pending[c.Ref] = placement.NewPod(after)
	}
	if occupiesAlike(before, after) {
		return
	}
	if occupies(before) {
		s.cluster.Remove(before)
	}
	if occupies(after) {
		s.cluster.Add(placement.NewPod(after), after.Spec.NodeName)
	}
}

func waiting(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.Spec.SchedulerName == corev1.DefaultSchedulerName &&
		len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil && !finished(pod)
}

// occupies reports whether a pod takes room on a node, as it does until it has really stopped.
func occupies(pod *corev1.Pod) bool { return pod != nil && pod.Spec.NodeName != "" && !finished(pod) }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// occupiesAlike reports whether a change to a pod makes no difference to any other, which is
// true of most: they are reports of its status.
func occupiesAlike(before, after *corev1.Pod) bool {
	if !occupies(before) || !occupies(after) {
		return occupies(before) == occupies(after)
	}
	return placement.Alike(before, after)
}

func (s *scheduler) keys(_ *cache.State, c cache.Change) []cache.Ref {
	before, after, isPod := cache.Pods.Sides(c)
	// A pod that stops waiting may have had room set aside for it by a plan that was refused.
	relevant := c.Resource == cache.Nodes.Resource || isPod && (waiting(before) || waiting(after) || !occupiesAlike(before, after))
	if relevant && len(s.pending) > 0 {
		return []cache.Ref{everyPod}
	}
	return nil
}

func (s *scheduler) plan(state *cache.State, _ cache.Ref, now time.Time) (plan reconcile.Plan) {
	cluster := s.cluster.Fork()
	for _, pod := range slices.SortedFunc(maps.Values(s.pending), sooner) {
		if len(plan.Steps) == batch {
			break
		}
		// The key is every pod's, so the loop cannot know which change each write follows from.
		cause := state.Stamp(cache.RefOf(pod.Pod))
		node, err := cluster.Choose(pod)
		if err != nil {
			plan.Do(unschedulable(pod.Pod, err.Error(), cause, now)...)
			continue
		}
		cluster.Add(pod, node)
		plan.Steps = append(plan.Steps, binding(pod.Pod, node, cause))
	}
	return plan
}

func sooner(a, b *placement.Pod) int {
	return cmp.Or(
		cmp.Compare(scheduling.PodPriority(b.Pod), scheduling.PodPriority(a.Pod)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func binding(pod *corev1.Pod, node string, cause cache.Stamp) reconcile.Step {
	return reconcile.Step{
		Writes: []client.Write{
			client.Bind(pod, node).Because(cause),
			event(pod, corev1.EventTypeNormal, "Scheduled", fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, node)).Because(cause),
		},
		Refused: func(refusal error) []client.Write {
			return []client.Write{event(pod, corev1.EventTypeWarning, "FailedScheduling", "Binding rejected: "+refusal.Error()).Because(cause)}
		},
	}
}

// unschedulable returns the writes that say why a pod has no node, unless it says so already.
func unschedulable(pod *corev1.Pod, why string, cause cache.Stamp, now time.Time) []client.Write {
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: why,
		ObservedGeneration: pod.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	var others []corev1.PodCondition
	for _, old := range pod.Status.Conditions {
		switch {
		case old.Type != condition.Type:
			others = append(others, old)
		case old.Status == condition.Status && old.Reason == condition.Reason && old.Message == why:
			return nil
		case old.Status == condition.Status && !old.LastTransitionTime.IsZero():
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	next := pod.DeepCopy()
	next.Status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
	return []client.Write{client.UpdateStatus(next).Because(cause), event(pod, corev1.EventTypeWarning, "FailedScheduling", why).Because(cause)}
}

func event(pod *corev1.Pod, severity, reason, message string) client.Write {
	return client.Record(client.Event{
		About: pod, Source: corev1.EventSource{Component: corev1.DefaultSchedulerName}, Type: severity, Reason: reason, Message: message,
	})
}
