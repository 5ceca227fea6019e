package pods

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/warden"
)

// judge has a pod that the node rejects or evicts taken down as if it were deleted with no grace.
// That frees its disk space too, and only the pod's object stays, to say why.
func (w *worker) judge(now time.Time) {
	if w.gone || w.verdict.Stands() {
		return
	}
	verdict := w.Warden.Verdict(w.seen.Pod)
	recorded := warden.Recorded(w.seen.Pod.Status).Stands()
	// A pod that has ended by itself in the meantime keeps its own outcome.
	if !verdict.Stands() || !recorded && finished(&corev1.Pod{Status: w.seen.Status}) {
		return
	}
	w.verdict, w.seen.Deadline = verdict, now
	if !recorded {
		w.log.Warn("ending the pod", "reason", verdict.Reason, "why", verdict.Message)
		w.publisher.tell("", corev1.EventTypeWarning, verdict.Reason, verdict.Message)
	}
}
