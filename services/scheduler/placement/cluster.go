package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster is the nodes and what is on them, kept up to date one change at a time.
type Cluster struct {
	// nodes are those that exist, by name.
	nodes []*node
	// loads also has the pods that are bound to a name that no node has at present.
	loads map[string]*load
	// borrowed marks the loads that a fork still shares with its original.
	borrowed map[string]bool
}

type node struct {
	*corev1.Node
	*load
}

// load is the pods on one node, and the sums of them that most choices need.
type load struct {
	pods      map[types.UID]*Pod
	requested corev1.ResourceList
	ports     map[hostPort]int
	// siblings counts the pods of each controller that are not on their way out.
	siblings map[types.UID]int
	// choosy are the pods with an anti-affinity that every newcomer must respect.
	choosy map[types.UID]*Pod
}

// NewCluster returns a cluster without nodes.
func NewCluster() *Cluster { return &Cluster{loads: map[string]*load{}} }

// Fork returns a cluster to which a plan can add its own bindings without changing c. It is good
// until c next changes.
func (c *Cluster) Fork() *Cluster {
	fork := &Cluster{nodes: slices.Clone(c.nodes), loads: maps.Clone(c.loads), borrowed: map[string]bool{}}
	for name := range c.loads {
		fork.borrowed[name] = true
	}
	return fork
}

func (c *Cluster) find(name string) (int, bool) {
	return slices.BinarySearchFunc(c.nodes, name, func(n *node, name string) int { return cmp.Compare(n.Name, name) })
}

// SetNode adds or replaces a node, or removes it if object is nil.
func (c *Cluster) SetNode(name string, object *corev1.Node) {
	i, found := c.find(name)
	if found {
		c.nodes = slices.Delete(c.nodes, i, i+1)
	}
	if object != nil {
		c.nodes = slices.Insert(c.nodes, i, &node{object, c.loadOf(name)})
	}
	c.forgetIfUnused(name)
}

// Add puts a pod on a node.
func (c *Cluster) Add(pod *Pod, node string) {
	l := c.loadOf(node)
	l.pods[pod.UID] = pod
	if len(pod.repels) > 0 {
		l.choosy[pod.UID] = pod
	}
	l.count(pod, 1)
}

// Remove takes a pod that has been added off its node.
func (c *Cluster) Remove(pod *corev1.Pod) {
	l := c.loadOf(pod.Spec.NodeName)
	l.count(l.pods[pod.UID], -1)
	delete(l.pods, pod.UID)
	delete(l.choosy, pod.UID)
	c.forgetIfUnused(pod.Spec.NodeName)
}

func (c *Cluster) forgetIfUnused(name string) {
	if _, exists := c.find(name); !exists && len(c.loadOf(name).pods) == 0 {
		delete(c.loads, name)
	}
}

// loadOf returns a load that c may change.
func (c *Cluster) loadOf(name string) *load {
	switch l := c.loads[name]; {
	case l == nil:
		c.loads[name] = &load{map[types.UID]*Pod{}, corev1.ResourceList{}, map[hostPort]int{}, map[types.UID]int{}, map[types.UID]*Pod{}}
	case c.borrowed[name]:
		delete(c.borrowed, name)
		c.loads[name] = &load{maps.Clone(l.pods), l.requested.DeepCopy(), maps.Clone(l.ports), maps.Clone(l.siblings), maps.Clone(l.choosy)}
		if i, found := c.find(name); found {
			c.nodes[i] = &node{c.nodes[i].Node, c.loads[name]}
		}
	}
	return c.loads[name]
}

// count adds a pod to the sums, or takes it out of them if sign is -1.
func (l *load) count(pod *Pod, sign int) {
	for name, amount := range pod.requests {
		sum := l.requested[name]
		if sign > 0 {
			sum.Add(amount)
		} else {
			sum.Sub(amount)
		}
		l.requested[name] = sum
	}
	for _, port := range pod.ports {
		tally(l.ports, port, sign)
	}
	if pod.controller != "" && pod.DeletionTimestamp == nil {
		tally(l.siblings, pod.controller, sign)
	}
}

func tally[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}
