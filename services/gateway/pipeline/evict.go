package pipeline

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// unprocessedRetry is the Retry-After, in seconds, for a budget that the controller has yet to see.
const unprocessedRetry = 1

// Evict deletes a pod if its disruption budget allows. The budget is charged in the same
// transaction, so of two evictions that race for its last disruption, one is refused.
func (tx *Tx) Evict(target Target, eviction *policyv1.Eviction) (Result, error) {
	if err := cmp.Or(tx.authorize("create", target), settleIdentity(target, eviction)); err != nil {
		return Result{}, err
	}
	eviction = eviction.DeepCopy()
	if err := tx.admit(Writing(target, eviction, nil)); err != nil {
		return Result{}, err
	}
	target.Subresource = ""
	old, err := tx.existing(target)
	if err != nil {
		return Result{}, err
	}
	if pod, _ := clone(old).(*corev1.Pod); pod.DeletionTimestamp == nil {
		if err := tx.chargeBudget(target, pod); err != nil {
			return Result{}, err
		}
		pod.Status.Conditions = append(
			slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }),
			corev1.PodCondition{
				Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
				LastTransitionTime: metav1.Now().Rfc3339Copy(),
			})
		if _, err := tx.put(target, pod, old); err != nil {
			return Result{}, err
		}
	}
	return tx.delete(target, ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{}), func(kinds.Object) error { return nil })
}

func (tx *Tx) chargeBudget(target Target, pod *corev1.Pod) error {
	if slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) {
		return nil
	}
	budget, err := tx.budgetOf(pod)
	if budget == nil {
		return err
	}
	target = Target{Kind: kinds.PodDisruptionBudget, Namespace: budget.Namespace, Name: budget.Name, Cause: target.Cause, Origin: target.Origin}
	next := budget.DeepCopy()
	status := &next.Status
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	met := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	switch condition := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); {
	case !ready && (met || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow):
		tx.relyOn(target.key())
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(unprocessedRetry, "The disruption budget %s is still being processed by the server.", budget.Name)
	case status.DisruptionsAllowed > 0:
	case condition != nil && condition.Reason == policyv1.SyncFailedReason:
		return overBudget(0, "The disruption budget %s does not allow evicting pods currently because it failed sync: %s", budget.Name, condition.Message)
	default:
		return overBudget(0, "The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, status.DesiredHealthy, status.CurrentHealthy)
	}

	if ready {
		status.CurrentHealthy = max(0, status.CurrentHealthy-1)
	}
	if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
			ObservedGeneration: status.ObservedGeneration,
		})
	}
	_, err = tx.put(target, next, budget)
	return err
}

// budgetOf returns the budget that selects a pod, or nil.
func (tx *Tx) budgetOf(pod *corev1.Pod) (found *policyv1.PodDisruptionBudget, err error) {
	all, err := tx.Scan(replica.Selection{Kind: kinds.PodDisruptionBudget, Namespace: pod.Namespace})
	if err != nil {
		return nil, err
	}
	for _, stored := range all {
		_, _, name := replica.SplitKey(stored.Key)
		budget, err := Find[*policyv1.PodDisruptionBudget](tx, kinds.PodDisruptionBudget, pod.Namespace, name)
		if err != nil {
			return nil, err
		}
		if budget == nil {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if found != nil {
			return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
				Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
				Message: fmt.Sprintf("This pod has more than one PodDisruptionBudget, which the eviction subresource does not support: %s and %s both select it.", found.Name, name),
			}}
		}
		found = budget
	}
	return found, nil
}

func overBudget(retryAfter int, format string, args ...any) error {
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: fmt.Sprintf(format, args...)}}
	return refusal
}
