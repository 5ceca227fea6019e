package replicaset

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestRejectedPodsAreReplacedMoreAndMoreSlowly(t *testing.T) {
	w, set := settled(t, 1)
	for _, rest := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		plantest.Edit(w, activePods(w, set)[0], func(pod *corev1.Pod) {
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu", Message: "Pod was rejected: no room"}
		})
		w.Settle()
		if w.Pass(rest - time.Millisecond); len(activePods(w, set)) != 0 {
			t.Fatalf("the pod was replaced in less than %s", rest)
		}
		if w.Pass(time.Millisecond); len(activePods(w, set)) != 1 {
			t.Fatalf("the pod was not replaced after %s", rest)
		}
	}
}
