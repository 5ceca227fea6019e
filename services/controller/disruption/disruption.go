// Package disruption works out how many evictions each PodDisruptionBudget allows. The gateway
// spends them, each in one transaction with the deletion of its pod.
package disruption

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	source events.Source = "controllermanager"
	// deletionTimeout is how long a pod that somebody has listed in disruptedPods counts as gone.
	deletionTimeout = 2 * time.Minute
)

// Controller keeps the status of PodDisruptionBudgets.
var Controller = reconcile.Controller{Name: "disruption", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Resource == cache.PodDisruptionBudgets.Resource {
		return []cache.Ref{c.Ref}
	}
	resized := replicasOf(c.Before) != replicasOf(c.After)
	if !resized && c.Resource != cache.Pods.Resource {
		return nil
	}
	for _, budget := range cache.PodDisruptionBudgets.In(s, c.Namespace) {
		selects := func(pod cache.Object) bool {
			return pod != nil && ownership.Selector(budget.Spec.Selector).Matches(labels.Set(pod.GetLabels()))
		}
		if resized || selects(c.Before) || selects(c.After) {
			keys = append(keys, cache.RefOf(budget))
		}
	}
	return keys
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	budget, ok := cache.PodDisruptionBudgets.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	selected := cache.Pods.Matching(s, budget.Namespace, ownership.Selector(budget.Spec.Selector))
	next := budget.DeepCopy()
	status := &next.Status
	status.ObservedGeneration, status.CurrentHealthy, status.DisruptionsAllowed, status.DisruptedPods = budget.Generation, 0, 0, map[string]metav1.Time{}
	for _, pod := range selected {
		since, listed := budget.Status.DisruptedPods[pod.Name]
		switch left := since.Add(deletionTimeout).Sub(now); {
		case !pods.Active(pod):
		case listed && left > 0:
			status.DisruptedPods[pod.Name] = since
			plan.LookAgainIn(left)
		case pods.Ready(pod):
			status.CurrentHealthy++
		}
	}

	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: budget.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	var told []client.Write
	expected, desired, err := demand(s, budget, selected)
	switch status.ExpectedPods, status.DesiredHealthy = expected, desired; {
	case err != nil:
		condition.Reason, condition.Message = policyv1.SyncFailedReason, err.Error()
		told = append(told, source.Warning(budget, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", err))
	case len(selected) == 0:
		told = append(told, source.Normal(budget, "NoPods", "No matching pods found"))
	case expected > 0 && status.CurrentHealthy > desired:
		status.DisruptionsAllowed = status.CurrentHealthy - desired
		condition.Status, condition.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	meta.SetStatusCondition(&status.Conditions, condition)
	if !equality.Semantic.DeepEqual(budget.Status, next.Status) {
		plan.Do(append([]client.Write{client.UpdateStatus(next)}, told...)...)
	}
	return plan
}
