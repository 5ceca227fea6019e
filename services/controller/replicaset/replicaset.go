// Package replicaset keeps the number of a ReplicaSet's pods at what its spec asks for.
package replicaset

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	source events.Source = "replicaset-controller"
	// batch is the most pods that one plan creates or deletes. Their changes bring the next plan.
	batch = 100
)

// Controller is the ReplicaSet controller.
var Controller = reconcile.Controller{Name: "replicaset", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) []cache.Ref {
	switch c.Resource {
	case cache.ReplicaSets.Resource:
		return []cache.Ref{c.Ref}
	case cache.Pods.Resource:
		return ownership.Claimants(s, cache.ReplicaSets, c, selectorOf)
	}
	return nil
}

func selectorOf(set *appsv1.ReplicaSet) labels.Selector { return ownership.Selector(set.Spec.Selector) }

// plan writes the status only when it has nothing else to do, or has been refused. So
// observedGeneration tells a Deployment that the counts are those after its last resize.
func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	set, ok := cache.ReplicaSets.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	owned, claims := ownership.Claim(s, cache.Pods, set, selectorOf(set))
	if claims != nil {
		plan.Do(claims...)
		return plan
	}
	status, nextAvailable := count(set, owned, now)
	if nextAvailable > 0 {
		plan.LookAgainIn(nextAvailable)
	}
	report := report{set, status, now}

	active := slices.DeleteFunc(owned, func(pod *corev1.Pod) bool { return !pods.Active(pod) })
	missing := int(*set.Spec.Replicas) - len(active)
	if missing == 0 || set.DeletionTimestamp != nil || namespace.Terminating(s, set.Namespace) {
		plan.Do(report.success()...)
		return plan
	}
	// After a refusal, one pod finds out whether the obstacle has gone.
	limit := batch
	if report.failing() {
		limit = 1
	}
	if missing > 0 {
		plan.Steps = creations(s, report, min(missing, limit))
	} else {
		plan.Steps = deletions(report, leastUseful(set, active, min(-missing, limit), now))
	}
	if report.failing() {
		plan.Steps[0].Writes = append(plan.Steps[0].Writes, report.recovery())
	}
	return plan
}

func creations(s *cache.State, report report, n int) []reconcile.Step {
	set := report.set
	namer := ownership.NewNamer(s, set, cache.Pods.Resource)
	steps := make([]reconcile.Step, n)
	for i := range steps {
		template := set.Spec.Template.DeepCopy()
		pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{ownership.Reference(set)},
		}}
		pod.GenerateName, pod.Name = namer.Next()
		steps[i].Writes = []client.Write{client.Create(pod), source.Normal(set, "SuccessfulCreate", "Created pod: %s", pod.Name)}
		steps[i].Refused = func(refusal error) []client.Write {
			// Each attempt has another name. Without it they are one Event that counts up.
			why := strings.ReplaceAll(refusal.Error(), pod.Name, pod.GenerateName)
			return append(report.failure("FailedCreate", why), source.Warning(set, "FailedCreate", "Error creating: %s", why))
		}
	}
	return steps
}

func deletions(report report, surplus []*corev1.Pod) []reconcile.Step {
	steps := make([]reconcile.Step, len(surplus))
	for i, pod := range surplus {
		steps[i].Writes = []client.Write{ownership.Delete(pod), source.Normal(report.set, "SuccessfulDelete", "Deleted pod: %s", pod.Name)}
		steps[i].Refused = func(refusal error) []client.Write {
			return append(report.failure("FailedDelete", refusal.Error()), source.Warning(report.set, "FailedDelete", "Error deleting: %v", refusal))
		}
	}
	return steps
}
