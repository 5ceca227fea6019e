// Package cronjob starts Jobs on a schedule. A Job and the lastScheduleTime that records it are one
// transaction, so no start is made twice, even if its Job is deleted at once.
package cronjob

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	source events.Source = "cronjob-controller"
	// longestWait bounds how late a start is after a sleep, during which timers stand still.
	longestWait = time.Minute
)

// Controller is the CronJob controller.
var Controller = reconcile.Controller{Name: "cronjob", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) []cache.Ref {
	switch c.Resource {
	case cache.CronJobs.Resource:
		return []cache.Ref{c.Ref}
	case cache.Jobs.Resource:
		return ownership.Claimants(s, cache.CronJobs, c, func(*batchv1.CronJob) labels.Selector { return labels.Nothing() })
	}
	return nil
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	c, ok := cache.CronJobs.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	jobs := sortJobs(s, c)
	// The history is trimmed only after the status has taken what it needs from it.
	if plan.Do(jobs.report(c)...); len(plan.Steps) > 0 || c.DeletionTimestamp != nil || namespace.Terminating(s, c.Namespace) {
		return plan
	}
	jobs.trim(&plan, c)
	if ptr.Deref(c.Spec.Suspend, false) {
		return plan
	}
	schedule, err := parse(c)
	if err != nil {
		plan.Do(source.Warning(c, "UnparseableSchedule", "%v", err))
		plan.LookAgainIn(time.Hour)
		return plan
	}
	since := cmp.Or(c.Status.LastScheduleTime, &c.CreationTimestamp).Time
	start, next := starts(schedule, since, now)
	wait := next.Sub(now)
	switch deadline := c.Spec.StartingDeadlineSeconds; {
	case start.IsZero() && next.IsZero():
		plan.Do(source.Warning(c, "InvalidSchedule", "The schedule %q names no date in the next five years", c.Spec.Schedule))
	case start.IsZero():
		wait = min(wait, longestWait)
	case deadline != nil && now.Sub(start).Truncate(time.Second) > reconcile.Seconds(*deadline):
		plan.Do(source.Warning(c, "MissSchedule", "Missed scheduled time to start a job: %s", start.UTC().Format(time.RFC1123Z)))
	case c.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(jobs.active) > 0:
		plan.Do(source.Normal(c, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid"))
	default:
		step := begin(s, c, jobs.active, start)
		if deadline == nil && missedMany(schedule, since, now) {
			step.Writes = append(step.Writes, source.Warning(c, "TooManyMissedTimes", "More than %d starts were missed, and only the last is made up for", manyMissed))
		}
		plan.Steps = append(plan.Steps, step)
	}
	if next.IsZero() {
		wait = time.Hour
	}
	plan.LookAgainIn(wait)
	return plan
}

// begin makes the Job of one start. One that has its name already is taken to be it.
func begin(s *cache.State, c *batchv1.CronJob, active []*batchv1.Job, start time.Time) (step reconcile.Step) {
	next, job := c.DeepCopy(), newJob(c, start)
	next.Status.LastScheduleTime = new(metav1.NewTime(start))
	if s.Get(cache.RefOf(job)) != nil {
		return reconcile.Step{Writes: []client.Write{client.UpdateStatus(next)}}
	}
	if c.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent {
		for _, replaced := range active {
			step.Writes = append(step.Writes, remove(c, replaced)...)
		}
		next.Status.Active = nil
	}
	step.Writes = append(step.Writes, client.Create(job), client.UpdateStatus(next), source.Normal(c, "SuccessfulCreate", "Created job %s", job.Name))
	step.Refused = func(refusal error) []client.Write {
		return []client.Write{source.Warning(c, "FailedCreate", "Error creating job: %v", refusal)}
	}
	return step
}

func newJob(c *batchv1.CronJob, start time.Time) *batchv1.Job {
	template := c.Spec.JobTemplate.DeepCopy()
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: c.Namespace, Name: fmt.Sprintf("%s-%d", c.Name, start.Unix()/60), Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{ownership.Reference(c)},
	}}
	if zone, err := time.LoadLocation(ptr.Deref(c.Spec.TimeZone, "UTC")); err == nil {
		start = start.In(zone)
	}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, start.Format(time.RFC3339))
	return job
}
