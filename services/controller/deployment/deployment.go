// Package deployment rolls a Deployment from one pod template to the next, by resizing a
// ReplicaSet for each.
package deployment

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "deployment-controller"

// Controller is the Deployment controller.
var Controller = reconcile.Controller{Name: "deployment", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) []cache.Ref {
	switch c.Resource {
	case cache.Deployments.Resource:
		return []cache.Ref{c.Ref}
	case cache.ReplicaSets.Resource:
		return ownership.Claimants(s, cache.Deployments, c, selectorOf)
	}
	return nil
}

func selectorOf(d *appsv1.Deployment) labels.Selector { return ownership.Selector(d.Spec.Selector) }

// plan makes one move of a rollout. The move, its Events and the status are one transaction.
func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	d, ok := cache.Deployments.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	owned, claims := ownership.Claim(s, cache.ReplicaSets, d, selectorOf(d))
	if claims != nil {
		plan.Do(claims...)
		return plan
	}

	r := newRollout(d, owned)
	leaving := d.DeletionTimestamp != nil || namespace.Terminating(s, d.Namespace)
	if !leaving {
		r.move()
	}
	if r.creating() && s.Get(cache.RefOf(r.current.ReplicaSet)) != nil {
		// Another template has the same hash. The count goes into the next one.
		next := d.DeepCopy()
		next.Status.CollisionCount = new(ptr.Deref(d.Status.CollisionCount, 0) + 1)
		plan.Do(client.UpdateStatus(next))
		return plan
	}

	next := d.DeepCopy()
	r.report(next, now)
	writes := slices.Concat(r.writes(), statusWrite(d, next))
	if len(writes) > 0 {
		step := reconcile.Step{Writes: writes}
		if r.creating() {
			step.Refused = func(refusal error) []client.Write { return r.creationRefused(refusal, now) }
		}
		plan.Steps = append(plan.Steps, step)
	} else if !leaving && (d.Spec.Paused || r.complete(d.Status)) {
		for _, set := range r.forgotten() {
			plan.Do(ownership.Delete(set.stored))
		}
	}
	if deadline, ok := progressDeadline(next); ok {
		plan.LookAgainIn(deadline.Sub(now))
	}
	return plan
}

func statusWrite(stored, next *appsv1.Deployment) []client.Write {
	if equality.Semantic.DeepEqual(stored.Status, next.Status) && stored.Annotations[revisionKey] == next.Annotations[revisionKey] {
		return nil
	}
	return []client.Write{client.UpdateStatus(next)}
}
