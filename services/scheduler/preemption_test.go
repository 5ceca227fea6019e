package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func ranked(name string, cpu int64, priority int32, node string) *corev1.Pod {
	pod := newPod(name, cpu)
	pod.Spec.Priority, pod.Spec.NodeName = &priority, node
	return pod
}

func leaving(w *plantest.World) (names []string) {
	for _, pod := range cache.Pods.All(w.State) {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

func settleAndStopVictims(w *plantest.World) {
	for w.Settle(); len(leaving(w)) > 0; w.Settle() {
		w.Remove(cache.Pods.Ref("default", leaving(w)[0]))
	}
}

func TestWhoIsPreempted(t *testing.T) {
	protected := func(pod *corev1.Pod) *corev1.Pod { pod.Labels = plantest.Labels("app=web"); return pod }
	for name, c := range map[string]struct {
		running []*corev1.Pod
		allowed int32
		want    []string
	}{
		"the least important":       {running: []*corev1.Pod{ranked("a", 4, 2, "node-1"), ranked("b", 4, 1, "node-2")}, want: []string{"b"}},
		"no more than is needed":    {running: []*corev1.Pod{ranked("a", 2, 2, "node-1"), ranked("b", 2, 1, "node-1"), ranked("c", 4, 9, "node-2")}, want: []string{"b"}},
		"one rather than two":       {running: []*corev1.Pod{ranked("a", 1, 1, "node-1"), ranked("b", 1, 1, "node-1"), ranked("c", 2, 9, "node-1"), ranked("d", 4, 1, "node-2")}, want: []string{"d"}},
		"nobody of equal priority":  {running: []*corev1.Pod{ranked("a", 4, 5, "node-1"), ranked("b", 4, 5, "node-2")}},
		"nobody if it is no use":    {running: []*corev1.Pod{ranked("a", 1, 1, "node-1"), ranked("b", 3, 9, "node-1"), ranked("c", 4, 9, "node-2")}},
		"a budget over priority":    {running: []*corev1.Pod{protected(ranked("a", 4, 1, "node-1")), ranked("b", 4, 2, "node-2")}, want: []string{"b"}},
		"the same on one node":      {running: []*corev1.Pod{protected(ranked("a", 2, 1, "node-1")), ranked("b", 2, 2, "node-1"), ranked("c", 4, 9, "node-2")}, want: []string{"b"}},
		"a budget with room":        {running: []*corev1.Pod{protected(ranked("a", 4, 1, "node-1")), ranked("b", 4, 2, "node-2")}, allowed: 1, want: []string{"a"}},
		"a budget as a last resort": {running: []*corev1.Pod{protected(ranked("a", 4, 1, "node-1")), ranked("b", 4, 9, "node-2")}, want: []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "node-1", "node-2")
			plantest.Put(w, &policyv1.PodDisruptionBudget{
				ObjectMeta: plantest.Meta("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: plantest.Selector()},
				Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: c.allowed},
			})
			for _, pod := range c.running {
				w.Run(plantest.Put(w, pod), true)
			}
			plantest.Put(w, ranked("urgent", 2, 5, ""))
			w.Settle()
			plantest.Expect(t, "the victims", leaving(w), c.want...)
		})
	}
}

func TestTheRoomThatIsMadeGoesToThePodThatItWasMadeFor(t *testing.T) {
	w := newWorld(t, "node-1")
	first, second := plantest.Put(w, ranked("first", 2, 0, "node-1")), plantest.Put(w, ranked("second", 2, 0, "node-1"))
	polite := ranked("a-polite", 2, 1, "")
	polite.Spec.PreemptionPolicy = new(corev1.PreemptNever)
	plantest.Put(w, polite)
	expectEvents(t, w, "FailedScheduling: 0/1 nodes are available: 1 Insufficient cpu. preemption: not eligible due to preemptionPolicy=Never.")

	urgent := plantest.Put(w, ranked("urgent", cores, 1, ""))
	preempted := "Preempted: Preempted by pod " + string(urgent.UID) + " on node node-1"
	expectEvents(t, w, preempted, preempted, "FailedScheduling: 0/1 nodes are available: 1 Insufficient cpu.")
	if node, c := plantest.Current(w, urgent).Status.NominatedNodeName, plantest.Current(w, first).Status.Conditions; node != "node-1" || c[0].Reason != corev1.PodReasonPreemptionByScheduler {
		t.Errorf("the nominated node is %q, and a victim has the conditions %v", node, c)
	}
	w.Remove(cache.RefOf(first))
	expectEvents(t, w)
	w.Remove(cache.RefOf(second))
	expectEvents(t, w, "Scheduled: Successfully assigned default/urgent to node-1")
}
