package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/reconcile"
)

// Ending returns the condition, Complete or Failed, with which a Job has finished, or nil.
func Ending(job *batchv1.Job) *batchv1.JobCondition {
	return cmp.Or(holds(job, batchv1.JobComplete), holds(job, batchv1.JobFailed))
}

// verdictOf returns the condition that says how a Job will end once its pods have stopped, or nil.
func verdictOf(job *batchv1.Job) *batchv1.JobCondition {
	return cmp.Or(holds(job, batchv1.JobSuccessCriteriaMet), holds(job, batchv1.JobFailureTarget))
}

// holds returns nil unless the condition is true.
func holds(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

func setCondition(job *batchv1.Job, kind batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string, now time.Time) {
	job.Status.Conditions = append(
		slices.DeleteFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }),
		batchv1.JobCondition{
			Type: kind, Status: status, Reason: reason, Message: message, LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		})
}

// followSuspension keeps the Suspended condition, and the startTime from which the deadline counts.
func (r *run) followSuspension() {
	status, was := &r.job.Status, holds(r.job, batchv1.JobSuspended) != nil
	switch {
	case verdictOf(r.job) != nil:
		return
	case r.suspended() && !was:
		status.StartTime = nil
		setCondition(r.job, batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended", r.now)
		r.withStatus = append(r.withStatus, source.Normal(r.job, "Suspended", "Job suspended"))
	case !r.suspended() && was:
		status.StartTime = nil
		setCondition(r.job, batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed", r.now)
		r.withStatus = append(r.withStatus, source.Normal(r.job, "Resumed", "Job resumed"))
	}
	if !r.suspended() {
		status.StartTime = cmp.Or(status.StartTime, new(metav1.NewTime(r.now)))
	}
}

// judge gives the Job its verdict when one is due, and ends it once all of its pods have stopped.
func (r *run) judge() {
	if verdictOf(r.job) == nil {
		if reason, message := r.whyFailed(); reason != "" {
			setCondition(r.job, batchv1.JobFailureTarget, corev1.ConditionTrue, reason, message, r.now)
		} else if reason, message := r.whySucceeded(); reason != "" {
			setCondition(r.job, batchv1.JobSuccessCriteriaMet, corev1.ConditionTrue, reason, message, r.now)
		}
	}
	status, verdict := &r.job.Status, verdictOf(r.job)
	if verdict == nil || status.Active > 0 || *status.Terminating > 0 || r.behind || r.held {
		return
	}
	status.StartTime = cmp.Or(status.StartTime, new(metav1.NewTime(r.now)))
	reason, message := verdict.Reason, verdict.Message
	if verdict.Type == batchv1.JobFailureTarget {
		setCondition(r.job, batchv1.JobFailed, corev1.ConditionTrue, reason, message, r.now)
		r.withStatus = append(r.withStatus, source.Warning(r.job, reason, "%s", message))
		return
	}
	// The replica that started the Job may have had a clock that was ahead.
	status.CompletionTime = new(metav1.NewTime(slices.MaxFunc([]time.Time{r.now, status.StartTime.Time}, time.Time.Compare)))
	setCondition(r.job, batchv1.JobComplete, corev1.ConditionTrue, reason, message, r.now)
	r.withStatus = append(r.withStatus, source.Normal(r.job, "Completed", "Job completed"))
}

func (r *run) whyFailed() (reason, message string) {
	spec, failed := &r.job.Spec, r.failed.count()
	switch {
	case r.breach != "":
		return batchv1.JobReasonPodFailurePolicy, r.breach
	case r.job.Status.Failed > *spec.BackoffLimit || r.restartedTooOften():
		return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	case r.overdue():
		return batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline"
	case spec.MaxFailedIndexes != nil && failed > int(*spec.MaxFailedIndexes):
		return batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes"
	case failed > 0 && failed+r.completed.count() >= r.completions():
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	}
	return "", ""
}

func (r *run) overdue() bool {
	seconds := r.job.Spec.ActiveDeadlineSeconds
	if seconds == nil || r.suspended() {
		return false
	}
	left := r.job.Status.StartTime.Add(reconcile.Seconds(*seconds)).Sub(r.now)
	if left > 0 {
		r.plan.LookAgainIn(left)
	}
	return left <= 0
}

func (r *run) whySucceeded() (reason, message string) {
	// One of the pods that are still to be counted may fail the Job.
	if r.behind {
		return "", ""
	}
	for i, rule := range ptr.Deref(r.job.Spec.SuccessPolicy, batchv1.SuccessPolicy{}).Rules {
		have, need := r.completed.count(), 0
		if rule.SucceededIndexes != nil {
			listed := parseIndexes(*rule.SucceededIndexes, r.completions())
			have, need = r.completed.shared(listed), listed.count()
		}
		if have > 0 && have >= int(ptr.Deref(rule.SucceededCount, int32(need))) {
			return batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", i)
		}
	}
	if r.job.Status.Succeeded >= ptr.Deref(r.job.Spec.Completions, 1) && len(r.active) == 0 {
		return batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods"
	}
	return "", ""
}
