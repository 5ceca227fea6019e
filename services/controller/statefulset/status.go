package statefulset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/client"
)

// report writes the status, if it has changed.
func (r *roster) report() {
	next := r.set.DeepCopy()
	next.Status = r.count()
	var told []client.Write
	switch failure := slices.IndexFunc(next.Status.Conditions, isFailure); {
	case r.obstacle != "" && failure < 0:
		next.Status.Conditions = append(next.Status.Conditions, r.condition(r.obstacle))
		told = append(told, source.Warning(r.set, pods.FailedCreate, "%s", r.obstacle))
	case r.obstacle == "" && !r.creating:
		next.Status.Conditions = slices.DeleteFunc(next.Status.Conditions, isFailure)
	}
	if !equality.Semantic.DeepEqual(r.set.Status, next.Status) {
		r.Plan.Do(append([]client.Write{client.UpdateStatus(next)}, told...)...)
	}
}

func (r *roster) count() appsv1.StatefulSetStatus {
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: r.set.Generation, Replicas: int32(len(r.members)),
		CurrentRevision: r.current.Name, UpdateRevision: r.update.Name,
		CollisionCount: new(ptr.Deref(r.set.Status.CollisionCount, 0)), Conditions: slices.Clone(r.set.Status.Conditions),
	}
	for _, pod := range r.members {
		if !pods.Active(pod) {
			continue
		}
		if pods.Ready(pod) {
			status.ReadyReplicas++
		}
		if r.Available(pod) {
			status.AvailableReplicas++
		}
		if isOf(pod, r.current) {
			status.CurrentReplicas++
		}
		if isOf(pod, r.update) {
			status.UpdatedReplicas++
		}
	}
	if wanted := *r.set.Spec.Replicas; status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, wanted
	}
	return status
}

func isFailure(c appsv1.StatefulSetCondition) bool { return c.Type == pods.ReplicaFailure }

func (r *roster) condition(why string) appsv1.StatefulSetCondition {
	return appsv1.StatefulSetCondition{
		Type: pods.ReplicaFailure, Status: corev1.ConditionTrue, Reason: pods.FailedCreate, Message: why, LastTransitionTime: metav1.NewTime(r.Now),
	}
}

// creationRefused keeps the condition's first message. A new one would queue the set again and
// defeat the back-off.
func (r *roster) creationRefused(why string) (writes []client.Write) {
	if !slices.ContainsFunc(r.set.Status.Conditions, isFailure) {
		next := r.set.DeepCopy()
		next.Status.Conditions = append(next.Status.Conditions, r.condition(why))
		writes = append(writes, client.UpdateStatus(next))
	}
	return append(writes, source.Warning(r.set, pods.FailedCreate, "%s", why))
}
