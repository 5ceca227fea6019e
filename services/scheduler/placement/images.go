package placement

import (
	"slices"

	"github.com/distribution/reference"
)

// imageLocality prefers the nodes that would have the fewest bytes to pull.
func imageLocality(pod *Pod, _ *Cluster, nodes []*node) []float64 {
	var names []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		// Runtimes differ in whether they report the registry.
		if parsed, err := reference.ParseDockerRef(container.Image); err == nil {
			names = append(names, parsed.String(), reference.FamiliarString(parsed))
		}
	}
	// Pulling a small image takes too little time to be worth a less even cluster.
	const worthwhile = 500 << 20
	ratings := make([]float64, len(nodes))
	for i, n := range nodes {
		for _, image := range n.Status.Images {
			if slices.ContainsFunc(image.Names, func(name string) bool { return slices.Contains(names, name) }) {
				ratings[i] = min(1, ratings[i]+float64(image.SizeBytes)/worthwhile)
			}
		}
	}
	return ratings
}
