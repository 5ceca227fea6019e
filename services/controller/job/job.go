// Package job runs a Job's pods until enough of them have succeeded, or too many have failed.
//
// A pod carries a finalizer until it has been counted. The count and the removal of the finalizer
// are one transaction, so each pod counts exactly once, and uncountedTerminatedPods stays empty.
package job

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "job-controller"

// Controller is the Job controller.
var Controller = reconcile.Controller{Name: "job", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) []cache.Ref {
	switch c.Resource {
	case cache.Jobs.Resource:
		return []cache.Ref{c.Ref}
	case cache.Pods.Resource:
		return ownership.Claimants(s, cache.Jobs, c, selectorOf)
	}
	return nil
}

func selectorOf(job *batchv1.Job) labels.Selector { return ownership.Selector(job.Spec.Selector) }

func managedHere(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

// run is a Job while a plan works on it.
type run struct {
	// stored is the Job as the plan found it, and job as the plan will leave it.
	stored, job *batchv1.Job
	now         time.Time
	plan        *reconcile.Plan
	// leaving says that the Job or its namespace is being deleted.
	leaving bool

	pods, active      []*corev1.Pod
	completed, failed indexes
	// attempts is nil unless the Job has a backoffLimitPerIndex.
	attempts map[int]attempts
	// breach says which pod has matched a FailJob rule, if one has.
	breach string
	// behind says that more pods have ended than one transaction counts, and held that one is
	// left uncounted until it has been replaced.
	behind, held bool
	// withStatus are the writes that are made if, and only if, the status is.
	withStatus []client.Write
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	job, ok := cache.Jobs.Get(s, key.Namespace, key.Name)
	if !ok || !managedHere(job) || Ending(job) != nil {
		return plan
	}
	owned, claims := ownership.Claim(s, cache.Pods, job, selectorOf(job))
	if claims != nil {
		plan.Do(claims...)
		return plan
	}
	r := &run{stored: job, job: job.DeepCopy(), now: now, plan: &plan, pods: owned}
	r.leaving = job.DeletionTimestamp != nil || namespace.Terminating(s, job.Namespace)
	r.count()
	r.followSuspension()
	r.judge()

	var created []*corev1.Pod
	switch {
	case verdictOf(job) != nil:
		r.stop()
	case verdictOf(r.job) == nil && !r.leaving && !r.behind:
		created = r.staff(ownership.NewNamer(s, job, cache.Pods.Resource))
	}
	for _, pod := range created {
		plan.Steps = append(plan.Steps, pods.Create(source, job, pod, r.creationRefused))
	}
	if len(created) == 0 {
		r.job.Status.Conditions = slices.DeleteFunc(r.job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == pods.ReplicaFailure })
	}
	if len(r.withStatus) > 0 || !equality.Semantic.DeepEqual(job.Status, r.job.Status) {
		plan.Steps = append(plan.Steps, reconcile.Step{
			Writes: append([]client.Write{client.UpdateStatus(r.job)}, r.withStatus...),
			Refused: func(refusal error) []client.Write {
				return []client.Write{source.Warning(job, "FailedUpdate", "Error counting pods: %v", refusal)}
			},
		})
	}
	return plan
}

func (r *run) indexed() bool {
	return ptr.Deref(r.job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (r *run) suspended() bool { return ptr.Deref(r.job.Spec.Suspend, false) }

func (r *run) completions() int { return int(ptr.Deref(r.job.Spec.Completions, 0)) }

// open reports whether an index is one of the Job's, and has neither succeeded nor failed for good.
func (r *run) open(index int) bool {
	return index != noIndex && index < r.completions() && !r.completed.has(index) && !r.failed.has(index)
}

// waitsForTerminating reports whether a deleted pod is replaced, and counted, only once it has stopped.
func (r *run) waitsForTerminating() bool {
	return ptr.Deref(r.job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

// creationRefused keeps the first message. A new one would queue the Job again and defeat the back-off.
func (r *run) creationRefused(why string) []client.Write {
	if holds(r.stored, pods.ReplicaFailure) != nil {
		return nil
	}
	next := r.stored.DeepCopy()
	setCondition(next, pods.ReplicaFailure, corev1.ConditionTrue, pods.FailedCreate, why, r.now)
	return []client.Write{client.UpdateStatus(next)}
}
