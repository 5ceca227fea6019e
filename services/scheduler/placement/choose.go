// Package placement chooses a node for a pod. Filters rule nodes out, each saying why, and scores
// rank the rest. A new rule is a file here and a line in one of the lists below.
package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A filter prepares for one pod, and returns the test of a node: why the pod cannot go there, in
// Kubernetes' words, or nil.
type filter func(*Pod, *Cluster) func(*node) []string

// A score rates each of the nodes that passed the filters, from 0 to 1.
type score func(*Pod, *Cluster, []*node) []float64

// A node is counted under the first filter that refuses it. Preemption cannot change what the
// fixed filters say, which depend on no other pod.
var (
	fixedFilters = []filter{cordon, taints, readiness, nodeAffinity}
	filters      = slices.Concat(fixedFilters, []filter{hostPorts, resources, exclusiveClaims, volumeBinding, volumeZones, topologySpread, podAffinity})
)

// What a pod or node asks for outweighs all of the scheduler's own preferences together.
var scores = []struct {
	weight float64
	rate   score
}{
	{5, fewTaints},
	{4, preferredNodes},
	{4, preferredNeighbours},
	{4, evenTopology},
	{2, apartFromSiblings},
	{1, leastAllocated},
	{0.5, imageLocality},
}

// Choose returns the best node for a pod. The error is the message for the pod's users.
func (c *Cluster) Choose(pod *Pod) (string, error) {
	if len(c.nodes) == 0 {
		return "", errors.New("no nodes available to schedule pods")
	}
	if why := c.unplaceable(pod); why != "" {
		return "", c.unavailable(why)
	}
	refusals := reasons{}
	feasible := c.candidates(pod, refusals)
	if len(feasible) == 0 {
		return "", c.unavailable(refusals.String())
	}
	// Room has been made, or a volume chosen, on that node.
	if nominated := pod.Status.NominatedNodeName; slices.ContainsFunc(feasible, func(n *node) bool { return n.Name == nominated }) {
		return nominated, nil
	}

	totals := make([]float64, len(feasible))
	for _, s := range scores {
		for i, rating := range s.rate(pod, c, feasible) {
			totals[i] += s.weight * rating
		}
	}
	return feasible[slices.Index(totals, slices.Max(totals))].Name, nil
}

// unplaceable says why no node need be looked at, or returns "".
func (c *Cluster) unplaceable(pod *Pod) string {
	if len(pod.Spec.ResourceClaims) > 0 {
		return "Wherry does not support spec.resourceClaims; request an extended resource"
	}
	_, why := c.claimsOf(pod)
	return why
}

// reasons counts the nodes that were refused for each.
type reasons map[string]int

func (r reasons) String() string {
	var counted []string
	for reason, nodes := range r {
		counted = append(counted, fmt.Sprintf("%d %s", nodes, reason))
	}
	slices.Sort(counted)
	return strings.Join(counted, ", ")
}

func (c *Cluster) unavailable(why string) error {
	return fmt.Errorf("0/%d nodes are available: %s.", len(c.nodes), why)
}

func unless(fits bool, reason string) []string {
	if fits {
		return nil
	}
	return []string{reason}
}

// rank rates the node with the highest figure 1, and that with the lowest 0.
func rank(nodes []*node, figure func(*node) int) []float64 {
	ratings := make([]float64, len(nodes))
	for i, n := range nodes {
		ratings[i] = float64(figure(n))
	}
	lowest, highest := slices.Min(ratings), slices.Max(ratings)
	for i := range ratings {
		ratings[i] = (ratings[i] - lowest) / max(1, highest-lowest)
	}
	return ratings
}
