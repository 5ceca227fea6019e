package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// replicaFailure is the condition that the controller gives any workload whose pods are refused.
const replicaFailure = "ReplicaFailure"

func replicationOf(subject Subject, rc *corev1.ReplicationController) workload {
	s := rc.Status
	w := rollout{rc.Generation, s.ObservedGeneration, ptr.Deref(rc.Spec.Replicas, 0), s.Replicas, s.Replicas, s.AvailableReplicas}.of(subject, rc.Spec.Template)
	for _, c := range s.Conditions {
		if c.Type == replicaFailure {
			w.refusal = c.Message
		}
	}
	return w
}

// statefulSetOf does not wait for the pods that the strategy leaves alone to be updated.
func statefulSetOf(subject Subject, set *appsv1.StatefulSet) workload {
	s, wanted := set.Status, ptr.Deref(set.Spec.Replicas, 0)
	exempt := wanted
	if strategy := set.Spec.UpdateStrategy; strategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		exempt = min(wanted, ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
	}
	updated := s.UpdatedReplicas
	if updated >= wanted-exempt {
		updated = wanted
	}
	w := rollout{set.Generation, s.ObservedGeneration, wanted, s.Replicas, updated, s.AvailableReplicas}.of(subject, &set.Spec.Template)
	for _, c := range s.Conditions {
		if c.Type == replicaFailure {
			w.refusal = c.Message
		}
	}
	return w
}

func daemonSetOf(subject Subject, set *appsv1.DaemonSet) workload {
	s := set.Status
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		s.UpdatedNumberScheduled = s.DesiredNumberScheduled
	}
	w := rollout{set.Generation, s.ObservedGeneration, s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable}.of(subject, &set.Spec.Template)
	for _, c := range s.Conditions {
		if c.Type == replicaFailure {
			w.refusal = c.Message
		}
	}
	return w
}

// jobOf waits for a Job to complete, unless it has been told not to run.
func jobOf(subject Subject, job *batchv1.Job) workload {
	w := workload{Subject: subject, podLabels: job.Spec.Template.Labels, idle: true}
	if job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return w
	}
	w.waiting = fmt.Sprintf("%d of %d pods have succeeded", job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == replicaFailure:
			w.refusal = c.Message
		case c.Type == batchv1.JobFailed:
			w.waiting, w.failure = c.Message, c.Reason
		}
	}
	return w
}

// assessDeletedJob goes by a Job's last Event, because ttlSecondsAfterFinished may have removed it
// before the rest of its file was ready.
func (m *Monitor) assessDeletedJob(ctx context.Context, subject Subject) ([]Problem, error) {
	events, err := m.replica.List(ctx, replica.Query{Selection: replica.Selection{
		Kind: kinds.Event, Namespace: subject.Namespace,
		Fields: fields.SelectorFromSet(fields.Set{"involvedObject.kind": kinds.Job.Kind, "involvedObject.name": subject.Name}),
	}})
	problem := subject.problem("Deleted", "it has been deleted")
	if problem.final = true; len(events.Objects) == 0 {
		return []Problem{problem}, err
	}
	object, err := slices.MaxFunc(events.Objects, func(a, b *replica.Object) int { return cmp.Compare(a.Revision, b.Revision) }).Decode(kinds.Event)
	switch last, _ := object.(*corev1.Event); {
	case err != nil, last.Reason == "Completed":
		return nil, err
	case last.Type == corev1.EventTypeWarning:
		problem.Reason, problem.Message = last.Reason, last.Message
	}
	return []Problem{problem}, nil
}
