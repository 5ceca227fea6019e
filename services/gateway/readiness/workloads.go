package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// podsExplained is how many of a workload's pods have their reasons listed.
const podsExplained = 5

// workload is something that takes time to become ready: a pod, what makes pods, or a definition.
type workload struct {
	Subject
	podLabels labels.Set
	// idle says that it is meant to have no pod running.
	idle bool
	// waiting says what it lacks, and is empty once it is ready.
	waiting string
	// refusal says why its pods cannot be created, where it has no ReplicaSet to say so.
	refusal string
	// failure is the reason, if there is one, for which it will never be ready.
	failure string
}

func workloadOf(subject Subject, object kinds.Object) (workload, bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		s := o.Status
		return rollout{o.Generation, s.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), s.Replicas, s.UpdatedReplicas, s.AvailableReplicas}.of(subject, &o.Spec.Template), true
	case *appsv1.ReplicaSet:
		s := o.Status
		return rollout{o.Generation, s.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), s.Replicas, s.Replicas, s.AvailableReplicas}.of(subject, &o.Spec.Template), true
	case *corev1.ReplicationController:
		return replicationOf(subject, o), true
	case *appsv1.StatefulSet:
		return statefulSetOf(subject, o), true
	case *appsv1.DaemonSet:
		return daemonSetOf(subject, o), true
	case *batchv1.Job:
		return jobOf(subject, o), true
	case *apiextensionsv1.CustomResourceDefinition:
		w := workload{Subject: subject}
		if c := apihelpers.FindCRDCondition(o, apiextensionsv1.NamesAccepted); c == nil {
			w.waiting = "it is not established"
		} else if c.Status != apiextensionsv1.ConditionTrue {
			w.waiting = "its names were not accepted: " + c.Message
		}
		return w, true
	case *corev1.Pod:
		w := workload{Subject: subject, podLabels: o.Labels, idle: o.Status.Phase == corev1.PodSucceeded}
		if !w.idle && !podReady(o) {
			w.waiting = fmt.Sprintf("it is %s and not ready", o.Status.Phase)
		}
		return w, true
	}
	return workload{}, false
}

// rollout is what the kinds that keep a number of pods have in common.
type rollout struct {
	generation, observed                int64
	wanted, current, updated, available int32
}

func (r rollout) of(subject Subject, template *corev1.PodTemplateSpec) workload {
	w := workload{Subject: subject, podLabels: template.Labels, idle: r.wanted == 0}
	switch {
	case r.observed < r.generation:
		w.waiting = "no controller has acted on its latest change"
	case r.updated < r.wanted:
		w.waiting = fmt.Sprintf("%d of %d replicas have been updated", r.updated, r.wanted)
	case r.current > r.wanted:
		w.waiting = fmt.Sprintf("%d old replicas are still running", r.current-r.wanted)
	case r.available < r.wanted:
		w.waiting = fmt.Sprintf("%d of %d replicas are available", r.available, r.wanted)
	}
	return w
}

func podReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// explain returns why a workload's pods could not be made, or are not ready.
func (m *Monitor) explain(ctx context.Context, w workload) (problems []Problem, err error) {
	if w.refusal != "" {
		problems = append(problems, w.problem("FailedCreate", w.refusal))
	}
	selection := replica.Selection{Kind: kinds.ReplicaSet, Namespace: w.Namespace, Labels: labels.SelectorFromValidatedSet(w.podLabels)}
	sets, err := replica.Select[*appsv1.ReplicaSet](ctx, m.replica, selection)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && w.Kind != kinds.Pod {
				problems = append(problems, Problem{Object: kinds.ReplicaSet.Ref(set.Name), Reason: c.Reason, Message: c.Message})
			}
		}
	}
	selection.Kind = kinds.Pod
	pods, err := replica.Select[*corev1.Pod](ctx, m.replica, selection)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		foreign := w.Kind == kinds.Pod && pod.Name != w.Name || w.Kind != kinds.Pod && metav1.GetControllerOf(pod) == nil
		return foreign || podReady(pod) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded
	})
	for _, pod := range pods[:min(len(pods), podsExplained)] {
		reason, message := whyNotReady(pod)
		problems = append(problems, Problem{Object: kinds.Pod.Ref(pod.Name), Reason: reason, Message: message})
	}
	return problems, err
}

func whyNotReady(pod *corev1.Pod) (reason, message string) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason, c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch state := c.State; {
		case state.Waiting != nil:
			return state.Waiting.Reason, cmp.Or(state.Waiting.Message, fmt.Sprintf("container %s has not started", c.Name))
		case state.Terminated != nil && state.Terminated.ExitCode != 0:
			return state.Terminated.Reason, fmt.Sprintf("container %s exited with code %d", c.Name, state.Terminated.ExitCode)
		case state.Running != nil && !c.Ready:
			return "ContainersNotReady", fmt.Sprintf("container %s is running and not ready", c.Name)
		}
	}
	return cmp.Or(pod.Status.Reason, string(pod.Status.Phase)), cmp.Or(pod.Status.Message, "it is not ready")
}
