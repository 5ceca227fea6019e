package why

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
)

// superseded reports whether an object, or one of the owners that follow it, was made from a template
// that has changed since.
func (q *inquiry) superseded(chain []*entry) bool {
	for i, owner := range chain[1:] {
		verdict, known := q.outdated[chain[i]]
		if !known {
			verdict = q.outgrown(chain[i], owner)
			q.outdated[chain[i]] = verdict
		}
		if verdict {
			return true
		}
	}
	return false
}

func (q *inquiry) outgrown(one, owner *entry) bool {
	own := q.meta(one).Labels
	switch maker := q.decode(owner).(type) {
	case *appsv1.Deployment:
		set, ok := q.decode(one).(*appsv1.ReplicaSet)
		if !ok {
			return false
		}
		made, wanted := set.Spec.Template.DeepCopy(), maker.Spec.Template.DeepCopy()
		delete(made.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		delete(wanted.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return !equality.Semantic.DeepEqual(made, wanted)
	case *appsv1.StatefulSet:
		return one.kind == kinds.Pod && progress.Exempt(maker) == 0 &&
			(maker.Status.ObservedGeneration < maker.Generation || own[appsv1.StatefulSetRevisionLabel] != maker.Status.UpdateRevision)
	case *appsv1.DaemonSet:
		return one.kind == kinds.Pod && maker.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType &&
			(maker.Status.UpdatedNumberScheduled < maker.Status.DesiredNumberScheduled || maker.Status.ObservedGeneration < maker.Generation) &&
			own["pod-template-generation"] != maker.Annotations[appsv1.DeprecatedTemplateGeneration]
	case *batchv1.CronJob:
		job, ok := q.decode(one).(*batchv1.Job)
		return ok && finished(job) && (!equality.Semantic.DeepEqual(job.Spec.Template.Spec, maker.Spec.JobTemplate.Spec.Template.Spec) ||
			slices.ContainsFunc(q.owned(kinds.Job, owner), func(sibling *entry) bool {
				later, _ := q.decode(sibling).(*batchv1.Job)
				return later.CreationTimestamp.After(job.CreationTimestamp.Time) && finished(later)
			}))
	}
	return false
}

func finished(job *batchv1.Job) bool {
	state, _ := progress.Of(job)
	return state.Failure != "" || job.Status.CompletionTime != nil
}
