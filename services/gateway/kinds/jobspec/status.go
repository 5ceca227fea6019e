package jobspec

import (
	"fmt"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Has reports whether one of a Job's conditions is true.
func Has(job *batchv1.Job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

// ValidateStatus checks a write to a Job's status.
func ValidateStatus(at check.Field, job, old *batchv1.Job) {
	at = at.Child("status")
	validateCounts(at, job, old)
	validateConditions(at.Child("conditions"), job, old)
	validateTimes(at, job, old)
	validateIndexLists(at, job, old)
}

func finished(job *batchv1.Job) bool {
	return Has(job, batchv1.JobComplete) || Has(job, batchv1.JobFailed)
}

func validateCounts(at check.Field, job, old *batchv1.Job) {
	status := &job.Status
	running := map[string]int32{"active": status.Active, "terminating": ptr.Deref(status.Terminating, 0)}
	for name, count := range check.Sorted(running) {
		check.NotNegative(at.Child(name), &count)
		if count > 0 && finished(job) {
			at.Child(name).Invalid(count, "must be 0 in a finished Job")
		}
	}
	check.Between(at.Child("ready"), status.Ready, 0, status.Active)
	check.NotNegative(at.Child("succeeded"), &status.Succeeded)
	if status.Failed < old.Status.Failed {
		at.Child("failed").Invalid(status.Failed, "cannot go down")
	}
	elastic := isIndexed(&job.Spec) && ptr.Equal(job.Spec.Completions, job.Spec.Parallelism)
	if status.Succeeded < old.Status.Succeeded && !elastic {
		at.Child("succeeded").Invalid(status.Succeeded, "cannot go down")
	}

	at, pods := at.Child("uncountedTerminatedPods"), ptr.Deref(status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	seen := check.Unique[types.UID]{}
	validateUIDs := func(at check.Field, uids []types.UID) {
		for i, uid := range uids {
			if uid == "" {
				at.Index(i).Invalid(uid, "must not be empty")
			} else {
				seen.Add(at.Index(i), uid)
			}
		}
	}
	validateUIDs(at.Child("succeeded"), pods.Succeeded)
	validateUIDs(at.Child("failed"), pods.Failed)
	if finished(job) && len(pods.Succeeded)+len(pods.Failed) > 0 {
		at.Invalid(pods, "must be empty in a finished Job")
	}
}

func validateConditions(at check.Field, job, old *batchv1.Job) {
	const complete, failed, failing, succeeding = batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet
	refuse := func(format string, values ...any) { at.Invalid(field.OmitValueType{}, fmt.Sprintf(format, values...)) }
	for _, good := range []batchv1.JobConditionType{complete, succeeding} {
		for _, bad := range []batchv1.JobConditionType{failed, failing} {
			if Has(job, good) && Has(job, bad) {
				refuse("%s and %s cannot both be true", good, bad)
			}
		}
	}
	for end, before := range check.Sorted(map[batchv1.JobConditionType]batchv1.JobConditionType{complete: succeeding, failed: failing}) {
		if Has(job, end) && !Has(job, before) {
			refuse("%s needs %s to be true as well", end, before)
		}
	}
	for _, lasting := range []batchv1.JobConditionType{complete, failed, failing, succeeding} {
		if Has(old, lasting) && !Has(job, lasting) {
			refuse("%s cannot be taken back", lasting)
		}
	}
}

func validateTimes(at check.Field, job, old *batchv1.Job) {
	start, end := job.Status.StartTime, job.Status.CompletionTime
	switch at := at.Child("completionTime"); {
	case end == nil && Has(job, batchv1.JobComplete):
		at.Required("a complete Job needs it")
	case end == nil:
	case !Has(job, batchv1.JobComplete):
		at.Invalid(end, "is only for a complete Job")
	case end.Before(start):
		at.Invalid(end, "cannot be before startTime")
	}
	if was := old.Status.CompletionTime; was != nil && end != nil {
		at.Child("completionTime").Immutable(end, was)
	}
	suspended := ptr.Deref(job.Spec.Suspend, false)
	if start == nil && finished(job) && (!suspended || ptr.Deref(job.Spec.Completions, 1) != 0) {
		at.Child("startTime").Required("a finished Job needs it")
	}
	resuming := Has(old, batchv1.JobSuspended) && !Has(job, batchv1.JobSuspended)
	if was := old.Status.StartTime; was != nil && !was.Equal(start) && !suspended && !resuming {
		at.Child("startTime").Invalid(start, "can only change while the Job is suspended")
	}
}

// validateIndexLists judges only lists that change, because an Indexed Job can shrink.
func validateIndexLists(at check.Field, job, old *batchv1.Job) {
	status, completions := &job.Status, ptr.Deref(job.Spec.Completions, math.MaxInt32)
	if status.CompletedIndexes == old.Status.CompletedIndexes && ptr.Equal(status.FailedIndexes, old.Status.FailedIndexes) {
		return
	}
	if status.CompletedIndexes != "" && !isIndexed(&job.Spec) {
		at.Child("completedIndexes").Invalid(status.CompletedIndexes, "is only for an Indexed Job")
	}
	if status.FailedIndexes != nil && job.Spec.BackoffLimitPerIndex == nil {
		at.Child("failedIndexes").Invalid(*status.FailedIndexes, "is only for a Job that has backoffLimitPerIndex")
	}
	completed := validateIndexList(at.Child("completedIndexes"), status.CompletedIndexes, completions)
	if validateIndexList(at.Child("failedIndexes"), ptr.Deref(status.FailedIndexes, ""), completions).overlaps(completed) {
		at.Child("failedIndexes").Invalid(*status.FailedIndexes, "shares an index with completedIndexes")
	}
}
