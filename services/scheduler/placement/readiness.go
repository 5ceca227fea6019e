package placement

import corev1 "k8s.io/api/core/v1"

// The controller turns a cordon and a node's readiness into taints, but a moment later. These
// filters close that gap, and let through the same pods as the taints will.

func cordon(pod *Pod, _ *Cluster) func(*node) []string {
	tolerated := pod.tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	return func(n *node) []string {
		return unless(tolerated || !n.Spec.Unschedulable, "node(s) were unschedulable")
	}
}

func readiness(pod *Pod, _ *Cluster) func(*node) []string {
	return func(n *node) []string {
		taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		for _, condition := range n.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				return nil
			}
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown {
				taint.Key = corev1.TaintNodeUnreachable
			}
		}
		return unless(pod.tolerates(taint), "node(s) were not ready")
	}
}
