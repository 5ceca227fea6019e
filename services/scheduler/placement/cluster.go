package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
)

// Cluster is the nodes and what is on them, kept up to date one change at a time.
type Cluster struct {
	// nodes are those that exist, by name.
	nodes []*node
	// loads also has the pods that are bound to a name that no node has at present.
	loads map[string]*load
	// borrowed marks the loads that a fork still shares with its original.
	borrowed map[string]bool

	// The rest is a fork's alone. state has the namespaces, budgets and storage.
	state *cache.State
	// chosen has the claims and volumes that the fork has written to, as they will be.
	chosen map[cache.Ref]cache.Object
	// spent counts the pods that the fork has preempted under each budget.
	spent map[cache.Ref]int32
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
	choosy     map[types.UID]*Pod
	priorities map[int32]int
	// claims counts the pods that use each claim.
	claims map[cache.Ref]int
}

// NewCluster returns a cluster without nodes.
func NewCluster() *Cluster { return &Cluster{loads: map[string]*load{}} }

// Fork returns a cluster in which a plan can choose nodes, and add its bindings, without changing c.
// It is good until c or state next changes.
func (c *Cluster) Fork(state *cache.State) *Cluster {
	fork := &Cluster{
		nodes: slices.Clone(c.nodes), loads: maps.Clone(c.loads), borrowed: map[string]bool{},
		state: state, chosen: map[cache.Ref]cache.Object{}, spent: map[cache.Ref]int32{},
	}
	maps.Copy(fork.chosen, c.chosen)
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

// Reserve keeps room on a node for a pod that cannot be bound yet.
func (c *Cluster) Reserve(pod *Pod, node string) {
	expected := *pod
	expected.expected = true
	c.Add(&expected, node)
}

// Remove takes a pod that has been added off its node.
func (c *Cluster) Remove(pod *corev1.Pod, node string) {
	l := c.loadOf(node)
	l.count(l.pods[pod.UID], -1)
	delete(l.pods, pod.UID)
	delete(l.choosy, pod.UID)
	c.forgetIfUnused(node)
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
		c.loads[name] = &load{map[types.UID]*Pod{}, corev1.ResourceList{}, map[hostPort]int{}, map[types.UID]int{}, map[types.UID]*Pod{}, map[int32]int{}, map[cache.Ref]int{}}
	case c.borrowed[name]:
		delete(c.borrowed, name)
		c.loads[name] = &load{maps.Clone(l.pods), l.requested.DeepCopy(), maps.Clone(l.ports), maps.Clone(l.siblings), maps.Clone(l.choosy), maps.Clone(l.priorities), maps.Clone(l.claims)}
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
	for _, claim := range pod.claims {
		tally(l.claims, claim.Ref, sign)
	}
	tally(l.priorities, pod.priority, sign)
	if pod.controller != "" && pod.DeletionTimestamp == nil {
		tally(l.siblings, pod.controller, sign)
	}
}

func tally[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}
