package placement

import "k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

// selectsNode returns the test of a pod's nodeSelector and required node affinity.
func (p *Pod) selectsNode() func(*node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(p.Pod)
	return func(n *node) bool {
		matches, _ := required.Match(n.Node) // A term that cannot be parsed matches no node.
		return matches
	}
}

func nodeAffinity(pod *Pod, _ *Cluster) func(*node) []string {
	selects := pod.selectsNode()
	return func(n *node) []string { return unless(selects(n), "node(s) didn't match Pod's node affinity/selector") }
}

func preferredNodes(pod *Pod, _ *Cluster, nodes []*node) []float64 {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return nil // A preference that cannot be parsed is no reason to leave the pod pending.
	}
	return rank(nodes, func(n *node) int { return int(terms.Score(n.Node)) })
}
