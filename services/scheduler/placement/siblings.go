package placement

// apartFromSiblings spreads the pods of one controller, so that losing a node loses few of them.
func apartFromSiblings(pod *Pod, _ *Cluster, nodes []*node) []float64 {
	return rank(nodes, func(n *node) int { return -n.siblings[pod.controller] })
}
