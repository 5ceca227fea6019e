// Package progress reads from a workload's status how far it has got. It does no I/O.
package progress

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// State is how far a pod, or something that makes pods, has got.
type State struct {
	// Template is what its pods look like.
	Template *corev1.PodTemplateSpec
	// Wanted is the number of pods that it keeps. Idle says that it is meant to have none running.
	Wanted int32
	Idle   bool
	// Unseen says that its status is about an earlier spec.
	Unseen bool
	// Lacks says what it lacks, and is empty once it is ready.
	Lacks string
	// Failure is the reason, if there is one, for which it will never be ready.
	Failure string
}

// Of returns false for an object that has nothing to do with pods.
func Of(object metav1.Object) (State, bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		s := o.Status
		return rollout{o.Generation, s.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), s.Replicas, s.UpdatedReplicas, s.AvailableReplicas}.of(&o.Spec.Template), true
	case *appsv1.ReplicaSet:
		s := o.Status
		return rollout{o.Generation, s.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), s.Replicas, s.Replicas, s.AvailableReplicas}.of(&o.Spec.Template), true
	case *corev1.ReplicationController:
		s := o.Status
		return rollout{o.Generation, s.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), s.Replicas, s.Replicas, s.AvailableReplicas}.of(o.Spec.Template), true
	case *appsv1.StatefulSet:
		return ofStatefulSet(o), true
	case *appsv1.DaemonSet:
		s := o.Status
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			s.UpdatedNumberScheduled = s.DesiredNumberScheduled
		}
		return rollout{o.Generation, s.ObservedGeneration, s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable}.of(&o.Spec.Template), true
	case *batchv1.Job:
		return ofJob(o), true
	case *batchv1.CronJob:
		return State{Template: &o.Spec.JobTemplate.Spec.Template, Idle: true}, true
	case *corev1.Pod:
		return ofPod(o), true
	}
	return State{}, false
}

// rollout is what the kinds that keep a number of pods have in common.
type rollout struct {
	generation, observed                int64
	wanted, current, updated, available int32
}

func (r rollout) of(template *corev1.PodTemplateSpec) State {
	s := State{Template: template, Wanted: r.wanted, Idle: r.wanted == 0, Unseen: r.observed < r.generation}
	switch {
	case s.Unseen:
		s.Lacks = "no controller has acted on its latest change"
	case r.updated < r.wanted:
		s.Lacks = fmt.Sprintf("%d of %d replicas have been updated", r.updated, r.wanted)
	case r.current > r.wanted:
		s.Lacks = fmt.Sprintf("%d old replicas are still running", r.current-r.wanted)
	case r.available < r.wanted:
		s.Lacks = fmt.Sprintf("%d of %d replicas are available", r.available, r.wanted)
	}
	return s
}

// ofStatefulSet does not wait for the pods that the strategy leaves alone to be updated.
func ofStatefulSet(set *appsv1.StatefulSet) State {
	s, wanted := set.Status, ptr.Deref(set.Spec.Replicas, 0)
	updated := s.UpdatedReplicas
	if updated >= wanted-Exempt(set) {
		updated = wanted
	}
	return rollout{set.Generation, s.ObservedGeneration, wanted, s.Replicas, updated, s.AvailableReplicas}.of(&set.Spec.Template)
}

// Exempt returns how many of a set's pods its strategy does not update.
func Exempt(set *appsv1.StatefulSet) int32 {
	wanted, strategy := ptr.Deref(set.Spec.Replicas, 0), set.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return wanted
	}
	return min(wanted, ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
}

// ofJob waits for a Job to complete, unless it has been told not to run.
func ofJob(job *batchv1.Job) State {
	s := State{Template: &job.Spec.Template, Wanted: ptr.Deref(job.Spec.Parallelism, 1), Idle: true}
	if job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return s
	}
	s.Lacks = fmt.Sprintf("%d of %d pods have succeeded", job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
	for _, c := range job.Status.Conditions {
		if c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue {
			s.Lacks, s.Failure = c.Message, c.Reason
		}
	}
	return s
}

func ofPod(pod *corev1.Pod) State {
	s := State{Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, Wanted: 1, Idle: pod.Status.Phase == corev1.PodSucceeded}
	if !s.Idle && !PodReady(pod) {
		s.Lacks = fmt.Sprintf("it is %s and not ready", pod.Status.Phase)
	}
	if pod.Status.Phase == corev1.PodFailed {
		s.Lacks, s.Failure = "it has failed, and will not run again", "Failed"
	}
	return s
}

// PodReady reports whether a pod is ready and not on its way out.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
