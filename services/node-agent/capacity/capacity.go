// Package capacity says how much a node has, and how little of it may be left before the node is
// under pressure. docs/capacity.md describes the settings.
package capacity

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The resources that can run out. A node does not report its PIDs.
const (
	Memory                     = corev1.ResourceMemory
	Disk                       = corev1.ResourceEphemeralStorage
	PIDs   corev1.ResourceName = "pid"
)

const usualPods = 110

// Scarce are the resources that can run out.
var Scarce = []corev1.ResourceName{Memory, Disk, PIDs}

// Amounts are in bytes or counts, and for CPU in thousandths.
type Amounts map[corev1.ResourceName]int64

// Node is the capacity of one node.
type Node struct {
	// Size is what the node was given of its host. Of any other resource it has all.
	Size  Amounts
	Total Amounts
	// Least is the threshold of each scarce resource.
	Least Amounts
}

// New works out a node's capacity from its host's, and the text of its two settings.
func New(host Amounts, size, eviction string) (Node, error) {
	n := Node{Total: Amounts{corev1.ResourcePods: usualPods}}
	var err error
	if n.Size, err = parseSize(size); err != nil {
		return n, fmt.Errorf("WHERRY_NODE_SIZE: %w", err)
	}
	maps.Copy(n.Total, host)
	maps.Copy(n.Total, n.Size)
	if n.Least, err = parseThresholds(eviction, n.Total); err != nil {
		return n, fmt.Errorf("WHERRY_EVICTION: %w", err)
	}
	for _, name := range Scarce {
		if n.Sized(name) && n.Size[name] <= n.Least[name] {
			return n, fmt.Errorf("WHERRY_NODE_SIZE: %s=%s leaves nothing above the threshold of %s: raise it, or lower that with WHERRY_EVICTION",
				name, Quantity(name, n.Size[name]), Quantity(name, n.Least[name]))
		}
	}
	return n, nil
}

// Sized reports whether the node was given an amount of a resource.
func (n Node) Sized(name corev1.ResourceName) bool { return n.Size[name] > 0 }

// Capacity is for a Node's status.
func (n Node) Capacity() corev1.ResourceList { return n.less(nil) }

// Allocatable is what pods may request: all that they could use without causing pressure.
func (n Node) Allocatable() corev1.ResourceList { return n.less(n.Least) }

func (n Node) less(kept Amounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, Memory, Disk, corev1.ResourcePods} {
		list[name] = *Quantity(name, max(0, n.Total[name]-kept[name]))
	}
	return list
}

// Quantity is an amount as the API writes it.
func Quantity(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case Memory, Disk:
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// Amount is the reverse of Quantity.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}
