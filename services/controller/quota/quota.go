// Package quota keeps each ResourceQuota's status true. The gateway enforces quotas by its own
// count, so the status is only for those who read it.
package quota

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/internal/usage"
)

// recheck is how long a status that somebody else has written may stand. Kubernetes does not undo
// one at once either, and its clients count on reading back what they wrote.
const recheck = time.Minute

// Controller writes the status of quotas.
var Controller = reconcile.Controller{Name: "resource-quota", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) (refs []cache.Ref) {
	if before, after, _ := cache.ResourceQuotas.Sides(c); after != nil && (before == nil || !equality.Semantic.DeepEqual(before.Spec, after.Spec)) {
		refs = append(refs, c.Ref)
	}
	if c.Namespace == "" || c.Before != nil && c.After != nil && !usage.Detailed(c.Resource) {
		return refs
	}
	for _, quota := range cache.ResourceQuotas.In(s, c.Namespace) {
		for name := range quota.Spec.Hard {
			if usage.ResourceBehind(name) == c.Resource {
				refs = append(refs, cache.RefOf(quota))
				break
			}
		}
	}
	return refs
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	quota, ok := cache.ResourceQuotas.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	plan.LookAgainIn(recheck)
	next := quota.DeepCopy()
	next.Status = corev1.ResourceQuotaStatus{Hard: next.Spec.Hard, Used: corev1.ResourceList{}}
	counted := map[string][]usage.Usage{}
	for name := range quota.Spec.Hard {
		resource := usage.ResourceBehind(name)
		if !slices.ContainsFunc(s.Resources, func(r cache.Resource) bool { return r.Name == resource && r.Namespaced }) {
			continue
		}
		if counted[resource] == nil {
			for _, object := range (cache.Kind[cache.Object]{Resource: resource}).In(s, key.Namespace) {
				u := usage.Of(resource, object)
				if counted[resource] = append(counted[resource], u); !u.Lapses.Before(now) {
					plan.LookAgainIn(u.Lapses.Sub(now) + time.Second)
				}
			}
		}
		next.Status.Used[name] = usage.Total(quota, name, counted[resource], now)
	}
	if !equality.Semantic.DeepEqual(quota.Status, next.Status) {
		plan.Do(client.UpdateStatus(next))
	}
	return plan
}
