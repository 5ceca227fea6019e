// Package replicaset keeps the number of pods of a ReplicaSet, or of a ReplicationController, at
// what its spec asks for.
package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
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

func plan(s *cache.State, key cache.Ref, now time.Time) reconcile.Plan {
	set, ok := cache.ReplicaSets.Get(s, key.Namespace, key.Name)
	if !ok {
		return reconcile.Plan{}
	}
	return replicate(s, subject{set, set, "replicaset-controller", func(status appsv1.ReplicaSetStatus) client.Write {
		next := set.DeepCopy()
		next.Status = status
		return client.UpdateStatus(next)
	}}, now)
}

// subject is a ReplicaSet or a ReplicationController.
type subject struct {
	// owner is the stored object, and set the same as a ReplicaSet.
	owner       cache.Object
	set         *appsv1.ReplicaSet
	source      events.Source
	writeStatus func(appsv1.ReplicaSetStatus) client.Write
}

// replicate writes the status only when it has nothing else to do, or has been refused. So
// observedGeneration tells a Deployment that the counts are those after its last resize.
func replicate(s *cache.State, subject subject, now time.Time) (plan reconcile.Plan) {
	set := subject.set
	owned, claims := ownership.Claim(s, cache.Pods, subject.owner, selectorOf(set))
	if claims != nil {
		plan.Do(claims...)
		return plan
	}
	status, nextAvailable := count(set, owned, now)
	if subject.owner != cache.Object(set) {
		status.TerminatingReplicas = nil // A ReplicationController has no such field.
	}
	if nextAvailable > 0 {
		plan.LookAgainIn(nextAvailable)
	}
	report := report{subject, status, now}

	rest := restAfterRejections(owned, now)
	active := slices.DeleteFunc(owned, func(pod *corev1.Pod) bool { return !pods.Active(pod) })
	missing := int(*set.Spec.Replicas) - len(active)
	if missing == 0 || set.DeletionTimestamp != nil || namespace.Terminating(s, set.Namespace) {
		plan.Do(report.success()...)
		return plan
	}
	if missing > 0 && rest > 0 {
		plan.LookAgainIn(rest)
		plan.Do(report.success()...)
		return plan
	}
	// After a refusal, one pod finds out whether the obstacle has gone.
	limit := pods.Batch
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
	namer := ownership.NewNamer(s, report.owner, cache.Pods.Resource)
	steps := make([]reconcile.Step, n)
	for i := range steps {
		pod := pods.New(report.owner, &report.set.Spec.Template)
		pod.GenerateName, pod.Name = namer.Next()
		steps[i] = pods.Create(report.source, report.owner, pod, func(why string) []client.Write { return report.failure(pods.FailedCreate, why) })
	}
	return steps
}

func deletions(report report, surplus []*corev1.Pod) []reconcile.Step {
	steps := make([]reconcile.Step, len(surplus))
	for i, pod := range surplus {
		steps[i] = pods.Delete(report.source, report.owner, pod)
		tell := steps[i].Refused
		steps[i].Refused = func(refusal error) []client.Write {
			return append(report.failure("FailedDelete", refusal.Error()), tell(refusal)...)
		}
	}
	return steps
}
