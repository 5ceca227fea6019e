package replicaset

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Replication is the same controller for ReplicationControllers.
var Replication = reconcile.Controller{
	Name: "replicationcontroller",
	Keys: func(s *cache.State, c cache.Change) []cache.Ref {
		switch c.Resource {
		case cache.ReplicationControllers.Resource:
			return []cache.Ref{c.Ref}
		case cache.Pods.Resource:
			return ownership.Claimants(s, cache.ReplicationControllers, c, func(rc *corev1.ReplicationController) labels.Selector {
				return labels.SelectorFromValidatedSet(rc.Spec.Selector)
			})
		}
		return nil
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) reconcile.Plan {
		rc, ok := cache.ReplicationControllers.Get(s, key.Namespace, key.Name)
		if !ok {
			return reconcile.Plan{}
		}
		return replicate(s, subject{rc, asReplicaSet(rc), "replication-controller", func(status appsv1.ReplicaSetStatus) client.Write {
			return client.UpdateStatus(withStatus(rc, status))
		}}, now)
	},
}

func asReplicaSet(rc *corev1.ReplicationController) *appsv1.ReplicaSet {
	spec, status := rc.Spec, rc.Status
	set := &appsv1.ReplicaSet{
		ObjectMeta: rc.ObjectMeta,
		Spec: appsv1.ReplicaSetSpec{
			Replicas: spec.Replicas, MinReadySeconds: spec.MinReadySeconds, Selector: &metav1.LabelSelector{MatchLabels: spec.Selector}, Template: *spec.Template,
		},
		Status: appsv1.ReplicaSetStatus{
			Replicas: status.Replicas, FullyLabeledReplicas: status.FullyLabeledReplicas, ReadyReplicas: status.ReadyReplicas,
			AvailableReplicas: status.AvailableReplicas, ObservedGeneration: status.ObservedGeneration,
		},
	}
	for _, c := range status.Conditions {
		set.Status.Conditions = append(set.Status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return set
}

func withStatus(rc *corev1.ReplicationController, status appsv1.ReplicaSetStatus) *corev1.ReplicationController {
	rc = rc.DeepCopy()
	rc.Status = corev1.ReplicationControllerStatus{
		Replicas: status.Replicas, FullyLabeledReplicas: status.FullyLabeledReplicas, ReadyReplicas: status.ReadyReplicas,
		AvailableReplicas: status.AvailableReplicas, ObservedGeneration: status.ObservedGeneration,
	}
	for _, c := range status.Conditions {
		rc.Status.Conditions = append(rc.Status.Conditions, corev1.ReplicationControllerCondition{
			Type: corev1.ReplicationControllerConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return rc
}
