// Package node looks after Nodes: it gives each a range of pod addresses, notices when one
// falls silent, keeps its taints in step with its conditions, evicts the pods that do not
// tolerate them, and clears up after a deleted one.
package node

import (
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/internal/cache"
)

const source events.Source = "node-controller"

var podsOn = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} })

// conditionOf returns nil if the node is nil or has no such condition.
func conditionOf(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if node == nil {
		return nil
	}
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// statusOf returns "" if the node has no such condition.
func statusOf(node *corev1.Node, kind corev1.NodeConditionType) corev1.ConditionStatus {
	if condition := conditionOf(node, kind); condition != nil {
		return condition.Status
	}
	return ""
}
