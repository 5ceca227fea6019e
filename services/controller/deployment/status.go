package deployment

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// report brings the status and revision of next, a copy of the Deployment, up to date.
func (r *rollout) report(next *appsv1.Deployment, now time.Time) {
	status := appsv1.DeploymentStatus{
		ObservedGeneration: next.Status.ObservedGeneration, CollisionCount: next.Status.CollisionCount,
		Conditions: next.Status.Conditions, TerminatingReplicas: new(int32),
	}
	// Counts from before an earlier move could make a rollout that has just been undone look finished.
	if r.settled() {
		status.ObservedGeneration = next.Generation
	}
	for _, s := range r.all() {
		status.Replicas += s.Status.Replicas
		status.ReadyReplicas += s.Status.ReadyReplicas
		status.AvailableReplicas += s.Status.AvailableReplicas
		*status.TerminatingReplicas += ptr.Deref(s.Status.TerminatingReplicas, 0)
	}
	status.UnavailableReplicas = max(0, int32(total(r.all(), (*set).size))-status.AvailableReplicas)
	if r.current != nil {
		status.UpdatedReplicas = r.current.Status.Replicas
		if revision, ok := r.current.Annotations[revisionKey]; ok {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, revisionKey, revision)
		}
	}
	next.Status = status

	c := conditions{&next.Status, metav1.NewTime(now.Truncate(time.Second))}
	if int(status.AvailableReplicas) >= r.replicas-r.maxUnavailable {
		c.set(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		c.set(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
	r.reportProgress(next, c)
	r.reportFailure(c)
}

// reportFailure passes on a set's ReplicaFailure, the current set's before any other's.
func (r *rollout) reportFailure(c conditions) {
	for _, s := range slices.Backward(r.all()) {
		for _, failure := range s.Status.Conditions {
			if failure.Type == appsv1.ReplicaSetReplicaFailure {
				c.set(appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message)
				return
			}
		}
	}
	c.remove(appsv1.DeploymentReplicaFailure)
}

// complete reports whether every replica, and no other pod, is of the current template and available.
func (r *rollout) complete(status appsv1.DeploymentStatus) bool {
	replicas := int32(r.replicas)
	return r.current != nil && !slices.ContainsFunc(r.old, (*set).lingers) &&
		status.UpdatedReplicas == replicas && status.AvailableReplicas == replicas
}

// conditions edits those of a status.
type conditions struct {
	status *appsv1.DeploymentStatus
	now    metav1.Time
}

func find(status *appsv1.DeploymentStatus, kind appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == kind {
			return &status.Conditions[i]
		}
	}
	return nil
}

// set changes the condition's times only if it changes what the condition says.
func (c conditions) set(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) *appsv1.DeploymentCondition {
	if find(c.status, kind) == nil {
		c.status.Conditions = append(c.status.Conditions, appsv1.DeploymentCondition{Type: kind})
	}
	condition := find(c.status, kind)
	if condition.Status != status {
		condition.LastTransitionTime = c.now
	}
	if condition.Status != status || condition.Reason != reason || condition.Message != message {
		condition.Status, condition.Reason, condition.Message, condition.LastUpdateTime = status, reason, message, c.now
	}
	return condition
}

func (c conditions) remove(kind appsv1.DeploymentConditionType) {
	c.status.Conditions = slices.DeleteFunc(c.status.Conditions, func(old appsv1.DeploymentCondition) bool { return old.Type == kind })
}
