package cronjob

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/job"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// jobs are those of one CronJob, each list from the earliest.
type jobs struct {
	// active leaves out those that `kubectl create job --from` has made, which hold no start back.
	active, complete, failed []*batchv1.Job
}

func sortJobs(s *cache.State, c *batchv1.CronJob) (sorted jobs) {
	owned := cache.Jobs.OwnedBy(s, c.UID)
	slices.SortStableFunc(owned, func(a, b *batchv1.Job) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, j := range owned {
		switch ending := job.Ending(j); {
		case !metav1.IsControlledBy(j, c) || j.Namespace != c.Namespace:
		case ending != nil && ending.Type == batchv1.JobComplete:
			sorted.complete = append(sorted.complete, j)
		case ending != nil:
			sorted.failed = append(sorted.failed, j)
		case metav1.HasAnnotation(j.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation):
			sorted.active = append(sorted.active, j)
		}
	}
	return sorted
}

// report returns the transaction that brings the status up to date, if it is not.
func (sorted jobs) report(c *batchv1.CronJob) []client.Write {
	next := c.DeepCopy()
	next.Status.Active = nil
	for _, j := range sorted.active {
		next.Status.Active = append(next.Status.Active, corev1.ObjectReference{
			APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Namespace: j.Namespace, Name: j.Name, UID: j.UID,
		})
	}
	for _, j := range sorted.complete {
		if last := next.Status.LastSuccessfulTime; last == nil || last.Before(j.Status.CompletionTime) {
			next.Status.LastSuccessfulTime = cmp.Or(j.Status.CompletionTime, last)
		}
	}
	if equality.Semantic.DeepEqual(c.Status, next.Status) {
		return nil
	}
	writes, all := []client.Write{client.UpdateStatus(next)}, slices.Concat(sorted.active, sorted.complete, sorted.failed)
	for _, was := range c.Status.Active {
		if i := slices.IndexFunc(all, func(j *batchv1.Job) bool { return j.UID == was.UID }); i < 0 {
			writes = append(writes, source.Normal(c, "MissingJob", "Active job went missing: %s", was.Name))
		} else if ending := job.Ending(all[i]); ending != nil {
			writes = append(writes, source.Normal(c, "SawCompletedJob", "Saw completed job: %s, condition: %s", was.Name, ending.Type))
		}
	}
	return writes
}

func (sorted jobs) trim(plan *reconcile.Plan, c *batchv1.CronJob) {
	keep := func(finished []*batchv1.Job, limit int32) {
		for _, j := range finished[:max(0, len(finished)-int(limit))] {
			if j.DeletionTimestamp == nil {
				plan.Do(remove(c, j)...)
			}
		}
	}
	keep(sorted.complete, *c.Spec.SuccessfulJobsHistoryLimit)
	keep(sorted.failed, *c.Spec.FailedJobsHistoryLimit)
}

// remove names a policy, since without one a Job leaves its pods behind.
func remove(c *batchv1.CronJob, j *batchv1.Job) []client.Write {
	options := metav1.NewPreconditionDeleteOptions(string(j.UID))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	return []client.Write{client.Delete(cache.RefOf(j), *options), source.Normal(c, "SuccessfulDelete", "Deleted job %s", j.Name)}
}
