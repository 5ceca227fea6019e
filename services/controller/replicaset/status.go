package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/client"
)

// count returns the status that a set's pods add up to, and how soon the next of them becomes
// available, or 0 if none is waiting to.
func count(set *appsv1.ReplicaSet, owned []*corev1.Pod, now time.Time) (status appsv1.ReplicaSetStatus, next time.Duration) {
	status = appsv1.ReplicaSetStatus{
		ObservedGeneration:  set.Generation,
		TerminatingReplicas: new(int32),
		Conditions:          slices.DeleteFunc(slices.Clone(set.Status.Conditions), isFailure),
	}
	template := labels.SelectorFromValidatedSet(set.Spec.Template.Labels)
	for _, pod := range owned {
		if pods.Finished(pod) {
			continue
		}
		if pod.DeletionTimestamp != nil {
			*status.TerminatingReplicas++
			continue
		}
		status.Replicas++
		if template.Matches(labels.Set(pod.Labels)) {
			status.FullyLabeledReplicas++
		}
		wait, ready := pods.AvailableIn(pod, set.Spec.MinReadySeconds, now)
		if !ready {
			continue
		}
		status.ReadyReplicas++
		if wait == 0 {
			status.AvailableReplicas++
		} else if next == 0 || wait < next {
			next = wait
		}
	}
	return status, next
}

func isFailure(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }

// report is a set's next status, short of whether its writes are refused.
type report struct {
	subject
	status appsv1.ReplicaSetStatus
	now    time.Time
}

func (r report) failing() bool { return slices.ContainsFunc(r.set.Status.Conditions, isFailure) }

func (r report) success() []client.Write {
	if equality.Semantic.DeepEqual(r.status, r.set.Status) {
		return nil
	}
	return []client.Write{r.writeStatus(r.status)}
}

// recovery drops the ReplicaFailure condition and leaves the counts for a later plan.
func (r report) recovery() client.Write {
	status := r.set.Status
	status.Conditions = r.status.Conditions
	return r.writeStatus(status)
}

func (r report) failure(reason, message string) []client.Write {
	condition := appsv1.ReplicaSetCondition{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
		Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(r.now),
	}
	// The first message stays. A new one would queue the set again and defeat the back-off.
	for _, old := range r.set.Status.Conditions {
		if isFailure(old) && old.Reason == reason {
			condition = old
		}
	}
	r.status.Conditions = append(slices.Clone(r.status.Conditions), condition)
	return r.success()
}
