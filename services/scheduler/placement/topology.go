package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

const (
	skewed     = "node(s) didn't match pod topology spread constraints"
	unlabelled = skewed + " (missing required label)"
)

// spread is a topology spread constraint and how its pods lie at present.
type spread struct {
	domains
	// limit is the most pods that a domain may have before this one joins them.
	limit int
}

func spreadsOf(pod *Pod, c *Cluster, action corev1.UnsatisfiableConstraintAction) (spreads []spread) {
	constraints := slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(t corev1.TopologySpreadConstraint) bool {
		return t.WhenUnsatisfiable != action
	})
	for _, constraint := range constraints {
		selector := narrow(selectorOf(constraint.LabelSelector), pod.Pod, selection.In, constraint.MatchLabelKeys)
		matches := func(other *Pod) bool {
			return other.Namespace == pod.Namespace && other.DeletionTimestamp == nil && selector.Matches(labels.Set(other.Labels))
		}
		s := spread{census(eligible(pod, c, constraint, constraints), constraint.TopologyKey, matches), int(constraint.MaxSkew)}
		if len(s.counts) >= max(1, int(ptr.Deref(constraint.MinDomains, 1))) {
			s.limit += slices.Min(slices.Collect(maps.Values(s.counts)))
		}
		if matches(pod) {
			s.limit--
		}
		spreads = append(spreads, s)
	}
	return spreads
}

// eligible returns the nodes over which one of a pod's constraints measures skew.
func eligible(pod *Pod, c *Cluster, constraint corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) []*node {
	selects := pod.selectsNode()
	byAffinity := ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
	byTaints := ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool {
		lacking := slices.ContainsFunc(all, func(t corev1.TopologySpreadConstraint) bool { return !labels.Set(n.Labels).Has(t.TopologyKey) })
		return lacking || byAffinity && !selects(n) || byTaints && !pod.toleratesTaintsOf(n)
	})
}

func topologySpread(pod *Pod, c *Cluster) func(*node) []string {
	spreads := spreadsOf(pod, c, corev1.DoNotSchedule)
	return func(n *node) []string {
		for _, s := range spreads {
			if count, ok := s.around(n); !ok {
				return []string{unlabelled}
			} else if count > s.limit {
				return []string{skewed}
			}
		}
		return nil
	}
}

// evenTopology prefers the emptier domains of ScheduleAnyway constraints.
func evenTopology(pod *Pod, c *Cluster, nodes []*node) []float64 {
	spreads := spreadsOf(pod, c, corev1.ScheduleAnyway)
	return rank(nodes, func(n *node) (figure int) {
		for _, s := range spreads {
			count, ok := s.around(n)
			if !ok {
				count = s.total() + 1 // Worse than any domain.
			}
			figure -= count
		}
		return figure
	})
}
