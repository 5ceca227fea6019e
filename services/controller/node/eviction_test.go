package node

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// cluster has two nodes that have been up for a while. On node-1, each pod is named for how long it tolerates any taint.
func cluster(t *testing.T) (w *plantest.World, one, two *corev1.Node) {
	w = plantest.New(t, Heartbeats(), Taints, Eviction(), StrandedPods)
	one, two = addNode(w, "node-1"), addNode(w, "node-2")
	for name, tolerations := range map[string][]corev1.Toleration{
		"0": nil, "100": {{Operator: corev1.TolerationOpExists, TolerationSeconds: new(int64(100))}}, "ever": {{Operator: corev1.TolerationOpExists}},
	} {
		w.Run(plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta(name), Spec: corev1.PodSpec{Tolerations: tolerations}}), true)
	}
	live(w, 60, "node-1", "node-2")
	return w, one, two
}

func expectEvicted(t *testing.T, w *plantest.World, want ...string) {
	t.Helper()
	w.Settle()
	var got []string
	for _, pod := range cache.Pods.All(w.State) {
		if last := pod.Status.Conditions[len(pod.Status.Conditions)-1]; pod.DeletionTimestamp != nil && last.Reason == "DeletionByTaintManager" {
			got = append(got, pod.Name)
		} else if pod.DeletionTimestamp != nil && last.Type != corev1.DisruptionTarget {
			t.Errorf("pod %s does not say why it was deleted", pod.Name)
		}
	}
	plantest.Expect(t, "the evicted pods", got, want...)
}

func TestATaintEvictsEachPodWhenItsTolerationEnds(t *testing.T) {
	w, one, _ := cluster(t)
	taint := func(taints ...corev1.Taint) {
		plantest.Edit(w, one, func(node *corev1.Node) { node.Spec.Taints = taints })
	}
	repairs := corev1.Taint{Key: "repairs", Effect: corev1.TaintEffectNoExecute}
	taint(repairs)
	expectEvicted(t, w, "0")
	live(w, 99, "node-1", "node-2")
	taint()
	taint(repairs)
	live(w, 99, "node-1", "node-2")
	expectEvicted(t, w, "0")
	live(w, 1, "node-1", "node-2")
	expectEvicted(t, w, "0", "100")
}

func TestAReplacementUnderTheSameTaintIsNotEvictedAtOnce(t *testing.T) {
	w, one, _ := cluster(t)
	replica := func(name string) {
		pod := &corev1.Pod{ObjectMeta: plantest.Meta(name)}
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "web", Controller: new(true)}}
		w.Run(plantest.Put(w, pod), true)
	}
	replica("first")
	live(w, 1, "node-1", "node-2")
	plantest.Edit(w, one, func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "repairs", Effect: corev1.TaintEffectNoExecute}}
	})
	expectEvicted(t, w, "0", "first")
	live(w, 1, "node-1", "node-2")
	replica("second")
	live(w, 9, "node-1", "node-2")
	expectEvicted(t, w, "0", "first")
	live(w, 1, "node-1", "node-2")
	expectEvicted(t, w, "0", "first", "second")
}

func TestThePodsOfASilentNodeAreEvicted(t *testing.T) {
	w, one, _ := cluster(t)
	live(w, 149, "node-2")
	expectEvicted(t, w, "0")
	live(w, 1, "node-2")
	expectEvicted(t, w, "0", "100")

	plantest.Edit(w, one, func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute})
	})
	if w.Settle(); len(cache.Pods.All(w.State)) != 1 {
		t.Errorf("a node that is out of service keeps %v", cache.Pods.All(w.State))
	}
}

func TestNothingIsEvictedWhenAllNodesGoQuiet(t *testing.T) {
	w, one, two := cluster(t)
	// They neither fall silent nor come back at the same moment.
	live(w, 9, "node-2")
	live(w, 600)
	post(w, two, corev1.ConditionTrue)
	live(w, 30, "node-2")
	post(w, one, corev1.ConditionTrue)
	live(w, 200, "node-1", "node-2")
	expectEvicted(t, w)
}

func TestTolerationsStartAgainAfterASleep(t *testing.T) {
	w, _, _ := cluster(t)
	live(w, 140, "node-2")
	w.Pass(8 * time.Hour)
	live(w, 100, "node-2")
	expectEvicted(t, w, "0")
	live(w, 1, "node-2")
	expectEvicted(t, w, "0", "100")
}

func TestATolerationIsNotCutShortByALeaseThatWasResting(t *testing.T) {
	w, one, _ := cluster(t)
	w.Pass(reconcile.LongLease/2 - time.Second)
	plantest.Edit(w, one, func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "repairs", Effect: corev1.TaintEffectNoExecute}}
	})
	live(w, 99, "node-1", "node-2")
	expectEvicted(t, w, "0")
	live(w, 1, "node-1", "node-2")
	expectEvicted(t, w, "0", "100")
}
