package daemonset

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/client"
)

// report writes the status, if it has changed. A node counts as updated once its old pod has left.
func (f *fleet) report() {
	status := appsv1.DaemonSetStatus{
		ObservedGeneration: f.set.Generation, CollisionCount: f.set.Status.CollisionCount, Conditions: slices.Clone(f.set.Status.Conditions),
	}
	if !f.creating {
		status.Conditions = slices.DeleteFunc(status.Conditions, isFailure)
	}
	for _, p := range f.posts {
		pod := cmp.Or(p.outdated, p.updated)
		if p.fit != wanted {
			if pod != nil || p.occupied {
				status.NumberMisscheduled++
			}
			continue
		}
		if status.DesiredNumberScheduled++; pod == nil {
			continue
		}
		status.CurrentNumberScheduled++
		if pod == p.updated {
			status.UpdatedNumberScheduled++
		}
		if pods.Ready(pod) {
			status.NumberReady++
		}
		if f.Available(pod) {
			status.NumberAvailable++
		}
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	if !equality.Semantic.DeepEqual(status, f.set.Status) {
		next := f.set.DeepCopy()
		next.Status = status
		f.Plan.Do(client.UpdateStatus(next))
	}
}

func isFailure(c appsv1.DaemonSetCondition) bool { return c.Type == pods.ReplicaFailure }

// creationRefused keeps the first message. A new one would queue the set again and defeat the back-off.
func (f *fleet) creationRefused(why string) []client.Write {
	if slices.ContainsFunc(f.set.Status.Conditions, isFailure) {
		return nil
	}
	next := f.set.DeepCopy()
	next.Status.Conditions = append(next.Status.Conditions, appsv1.DaemonSetCondition{
		Type: pods.ReplicaFailure, Status: corev1.ConditionTrue, Reason: pods.FailedCreate, Message: why, LastTransitionTime: metav1.NewTime(f.Now),
	})
	return []client.Write{client.UpdateStatus(next)}
}
