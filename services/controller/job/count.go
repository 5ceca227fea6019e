package job

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

func tracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

func release(pod *corev1.Pod) client.Write {
	return ownership.RemoveFinalizer(cache.RefOf(pod), pod, batchv1.JobTrackingFinalizer)
}

// terminating leaves out a pod without a grace period: no agent may ever say that it has stopped.
func terminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && !pods.Finished(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0
}

// ended reports whether a pod's outcome is known, and has not been counted.
func (r *run) ended(pod *corev1.Pod) bool {
	return tracked(pod) && !pods.Active(pod) && (!terminating(pod) || !r.waitsForTerminating() || verdictOf(r.stored) != nil)
}

// count adds the pods that have ended to the status, and lets them go.
func (r *run) count() {
	status := &r.job.Status
	status.Ready, status.Terminating = new(int32), new(int32)
	status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	r.completed = parseIndexes(status.CompletedIndexes, r.completions())
	r.failed = parseIndexes(ptr.Deref(status.FailedIndexes, ""), r.completions())
	r.tallyAttempts()

	var succeeded, failed []*corev1.Pod
	for _, pod := range r.pods {
		switch {
		case pods.Active(pod):
			if r.active = append(r.active, pod); pods.Ready(pod) {
				*status.Ready++
			}
		case terminating(pod):
			*status.Terminating++
		}
		// One that the Job's end has cut short has not succeeded, whatever its exit code.
		cutShort := pod.DeletionTimestamp != nil && verdictOf(r.stored) != nil
		if r.ended(pod) && pod.Status.Phase == corev1.PodSucceeded && !cutShort {
			succeeded = append(succeeded, pod)
		} else if r.ended(pod) {
			failed = append(failed, pod)
		}
	}
	status.Active = int32(len(r.active))
	// Where two pods of one index disagree, success wins.
	for i, pod := range slices.Concat(succeeded, failed) {
		if r.behind = len(r.withStatus) == pods.Batch; r.behind {
			break
		}
		if i < len(succeeded) {
			r.countSuccess(pod)
		} else {
			r.countFailure(pod)
		}
	}
	if r.indexed() {
		status.Succeeded, status.CompletedIndexes = int32(r.completed.count()), r.completed.String()
	}
	if r.attempts != nil {
		status.FailedIndexes = new(r.failed.String())
	}
}

func (r *run) countSuccess(pod *corev1.Pod) {
	r.withStatus = append(r.withStatus, release(pod))
	if !r.indexed() {
		r.job.Status.Succeeded++
	} else if r.open(indexOf(pod)) {
		r.completed = r.completed.with(indexOf(pod))
	}
}

func (r *run) countFailure(pod *corev1.Pod) {
	index := indexOf(pod)
	action, message := r.ruleFor(pod)
	switch {
	case holds(r.stored, batchv1.JobSuccessCriteriaMet) != nil, r.indexed() && (index == noIndex || index >= r.completions()):
		action = batchv1.PodFailurePolicyActionIgnore
	case action == batchv1.PodFailurePolicyActionFailJob:
		r.breach = cmp.Or(r.breach, message)
	case r.attempts == nil || !r.open(index) || verdictOf(r.stored) != nil:
	case action == batchv1.PodFailurePolicyActionFailIndex, r.attempts[index].failures > int(*r.job.Spec.BackoffLimitPerIndex):
		r.failed = r.failed.with(index)
	case r.attempts[index].last == pod && !r.leaving:
		// Until its replacement has taken it over, this pod is the only record of its index's failures.
		r.held = true
		return
	}
	r.withStatus = append(r.withStatus, release(pod))
	if action != batchv1.PodFailurePolicyActionIgnore {
		r.job.Status.Failed++
	}
}
