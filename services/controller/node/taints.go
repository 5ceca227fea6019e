package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Taints keeps the taints that follow from a node's conditions and its cordon.
var Taints = reconcile.Controller{
	Name: "node-taints",
	Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
		if c.Resource == cache.Nodes.Resource {
			return []cache.Ref{c.Ref}
		}
		return nil
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
		node, ok := cache.Nodes.Get(s, "", key.Name)
		if !ok {
			return plan
		}
		if taints := taintsFor(node, now); !equality.Semantic.DeepEqual(taints, node.Spec.Taints) {
			next := node.DeepCopy()
			next.Spec.Taints = taints
			plan.Do(client.Update(next))
		}
		return plan
	},
}

func taintsFor(node *corev1.Node, now time.Time) []corev1.Taint {
	taints := slices.Clone(node.Spec.Taints)
	keep := func(key string, effect corev1.TaintEffect, wanted bool) {
		same := func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect }
		if !wanted {
			taints = slices.DeleteFunc(taints, same)
		} else if !slices.ContainsFunc(taints, same) {
			taints = append(taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: new(metav1.NewTime(now))})
		}
	}
	holds := func(kind corev1.NodeConditionType) bool { return statusOf(node, kind) == corev1.ConditionTrue }
	ready := statusOf(node, corev1.NodeReady)

	keep(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, ready == corev1.ConditionFalse || ready == "")
	keep(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute, ready == corev1.ConditionFalse)
	keep(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, ready == corev1.ConditionUnknown)
	keep(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, ready == corev1.ConditionUnknown)
	keep(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)
	keep(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule, holds(corev1.NodeMemoryPressure))
	keep(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule, holds(corev1.NodeDiskPressure))
	keep(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule, holds(corev1.NodePIDPressure))
	keep(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule, holds(corev1.NodeNetworkUnavailable))
	return taints
}
