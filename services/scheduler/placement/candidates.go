package placement

import (
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// shortlist is how many good nodes are compared for a pod that has no preference of its own. It keeps the
// cost of a pod level as the cluster grows, and the best of so many is hardly worse than the best of all.
const shortlist = 100

// candidates returns the nodes to choose among. If there are none, every node has been counted in refusals.
func (c *Cluster) candidates(pod *Pod, refusals reasons) (found []*node) {
	if len(c.nodes) <= shortlist || pod.particular() {
		return c.sift(pod, slices.Clone(c.nodes), filters, refusals)
	}
	passes := c.sieve(pod, filters, refusals)
	// Each pod starts its search somewhere else.
	first := int(crc32.ChecksumIEEE([]byte(pod.UID)) % uint32(len(c.nodes)))
	for i, good := 0, 0; i < len(c.nodes) && good < shortlist; i++ {
		if n := c.nodes[(first+i)%len(c.nodes)]; passes(n) {
			if found = append(found, n); pod.discouragements(n) == 0 {
				good++
			}
		}
	}
	return found
}

// particular reports whether a pod may prefer a few nodes, which a shortlist could miss.
func (p *Pod) particular() bool {
	affinity := p.Spec.Affinity
	return p.Status.NominatedNodeName != "" || len(p.prefers) > 0 ||
		affinity != nil && affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		slices.ContainsFunc(p.Spec.TopologySpreadConstraints, func(t corev1.TopologySpreadConstraint) bool {
			return t.WhenUnsatisfiable == corev1.ScheduleAnyway
		})
}

// sift returns the nodes that pass some filters, and counts why the others do not.
func (c *Cluster) sift(pod *Pod, nodes []*node, filters []filter, refusals reasons) []*node {
	passes := c.sieve(pod, filters, refusals)
	return slices.DeleteFunc(nodes, func(n *node) bool { return !passes(n) })
}

// sieve returns the test of a node by some filters. Each is prepared when a node first gets as far as it.
func (c *Cluster) sieve(pod *Pod, filters []filter, refusals reasons) func(*node) bool {
	prepared := make([]func(*node) []string, 0, len(filters))
	return func(n *node) bool {
		for i, prepare := range filters {
			if i == len(prepared) {
				prepared = append(prepared, prepare(pod, c))
			}
			if why := prepared[i](n); len(why) > 0 {
				for _, reason := range why {
					refusals[reason]++
				}
				return false
			}
		}
		return true
	}
}
