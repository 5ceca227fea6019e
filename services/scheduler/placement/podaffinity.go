package placement

import "slices"

const unattracted = "node(s) didn't match pod affinity rules"

func podAffinity(pod *Pod, c *Cluster) func(*node) []string {
	attracted, repelled, unwelcome := attraction(pod, c), repulsion(pod, c), objections(pod, c)
	return func(n *node) []string {
		switch {
		case !attracted(n):
			return []string{unattracted}
		case repelled(n):
			return []string{"node(s) didn't match pod anti-affinity rules"}
		case unwelcome(n):
			return []string{"node(s) didn't satisfy existing pods anti-affinity rules"}
		}
		return nil
	}
}

// attraction returns the test of whether a node is near a pod that meets all of the required affinity.
func attraction(pod *Pod, c *Cluster) func(*node) bool {
	wanted := func(other *Pod) bool {
		return !other.expected && !slices.ContainsFunc(pod.attracts, func(t term) bool { return !c.matcher(t)(other) })
	}
	// Pods that want to be with their own kind could never start, unless the first may go anywhere.
	first := wanted(pod)
	var found []domains
	for _, t := range pod.attracts {
		d := census(c.nodes, t.topologyKey, wanted)
		found, first = append(found, d), first && d.total() == 0
	}
	return func(n *node) bool {
		return !slices.ContainsFunc(found, func(d domains) bool {
			count, ok := d.around(n)
			return !ok || count == 0 && !first
		})
	}
}

// repulsion returns the test of whether a node is near a pod that this one must avoid.
func repulsion(pod *Pod, c *Cluster) func(*node) bool {
	var found []domains
	for _, t := range pod.repels {
		found = append(found, census(c.nodes, t.topologyKey, c.matcher(t)))
	}
	return nearAny(found)
}

// objections returns the test of whether a node is near a pod that must avoid this one.
func objections(pod *Pod, c *Cluster) func(*node) bool {
	var found []domains
	for _, n := range c.nodes {
		for _, other := range n.choosy {
			for _, t := range other.repels {
				if value, ok := n.Labels[t.topologyKey]; ok && c.matcher(t)(pod) {
					found = append(found, domains{t.topologyKey, map[string]int{value: 1}})
				}
			}
		}
	}
	return nearAny(found)
}

func nearAny(found []domains) func(*node) bool {
	return func(n *node) bool {
		return slices.ContainsFunc(found, func(d domains) bool {
			count, _ := d.around(n)
			return count > 0
		})
	}
}

func preferredNeighbours(pod *Pod, c *Cluster, nodes []*node) []float64 {
	found := make([]domains, len(pod.prefers))
	for i, t := range pod.prefers {
		found[i] = census(c.nodes, t.topologyKey, c.matcher(t))
	}
	return rank(nodes, func(n *node) (figure int) {
		for i, t := range pod.prefers {
			count, _ := found[i].around(n)
			figure += t.weight * count
		}
		return figure
	})
}
