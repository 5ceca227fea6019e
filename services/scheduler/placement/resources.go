package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// left returns how much of a resource a node would have to spare with the pod on it. The sums
// are of quantities, because a request can be too large for an integer.
func (n *node) left(pod *Pod, name corev1.ResourceName) resource.Quantity {
	left := n.Status.Allocatable[name].DeepCopy()
	if name == corev1.ResourcePods {
		left.Sub(*resource.NewQuantity(int64(len(n.pods)+1), resource.DecimalSI))
		return left
	}
	left.Sub(n.requested[name])
	left.Sub(pod.requests[name])
	return left
}

func resources(pod *Pod, _ *Cluster) func(*node) []string {
	return func(n *node) []string {
		slots := n.left(pod, corev1.ResourcePods)
		reasons := unless(slots.Sign() >= 0, "Too many pods")
		for name, amount := range pod.requests {
			if left := n.left(pod, name); !amount.IsZero() && left.Sign() < 0 {
				reasons = append(reasons, "Insufficient "+string(name))
			}
		}
		return reasons
	}
}

// leastAllocated prefers the node with the largest share to spare. Counting pods as a resource
// spreads those that request nothing.
func leastAllocated(pod *Pod, _ *Cluster, nodes []*node) []float64 {
	weighed := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}
	ratings := make([]float64, len(nodes))
	for i, n := range nodes {
		for _, name := range weighed {
			if left, all := n.left(pod, name), n.Status.Allocatable[name]; left.Sign() > 0 {
				ratings[i] += left.AsApproximateFloat64() / all.AsApproximateFloat64() / float64(len(weighed))
			}
		}
	}
	return ratings
}
