package placement

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

func (p *Pod) tolerates(taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(logr.Discard(), p.Spec.Tolerations, &taint, false)
}

func (p *Pod) toleratesTaintsOf(n *node) bool {
	return !slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !p.tolerates(taint)
	})
}

func taints(pod *Pod, _ *Cluster) func(*node) []string {
	return func(n *node) []string { return unless(pod.toleratesTaintsOf(n), "node(s) had untolerated taint(s)") }
}

// discouragements counts a node's PreferNoSchedule taints that the pod does not tolerate.
func (p *Pod) discouragements(n *node) (count int) {
	for _, taint := range n.Spec.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !p.tolerates(taint) {
			count++
		}
	}
	return count
}

func fewTaints(pod *Pod, _ *Cluster, nodes []*node) []float64 {
	return rank(nodes, func(n *node) int { return -pod.discouragements(n) })
}
