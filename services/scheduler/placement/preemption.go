package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

const (
	notHelpful = "Preemption is not helpful for scheduling"
	noVictims  = "No preemption victims found for incoming pod"
)

// Preemption is how to make room for a pod. There are no victims if all are on their way out already.
type Preemption struct {
	Node    string
	Victims []*corev1.Pod
}

// candidate is a node where evicting some pods would do.
type candidate struct {
	node    string
	victims []*Pod
	// violations counts the victims that a budget protects.
	violations int
}

// Preempt finds the least harmful way to make room for a pod that Choose has refused, and counts
// the victims as leaving. If there is none it says why, unless there is no node to speak of.
func (c *Cluster) Preempt(pod *Pod) (preemption Preemption, whyNot string) {
	switch {
	case len(c.nodes) == 0:
		return Preemption{}, ""
	case ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever:
		return Preemption{}, "not eligible due to preemptionPolicy=Never."
	}
	var candidates []candidate
	refusals := reasons{}
	hopeful := c.hopeful(pod)
	if others := len(c.nodes) - len(hopeful); others > 0 {
		refusals[notHelpful] = others
	}
	for _, n := range hopeful {
		if found, ok := c.clear(pod, n, refusals); ok {
			candidates = append(candidates, found)
		}
	}
	if len(candidates) == 0 {
		return Preemption{}, c.unavailable(refusals.String()).Error()
	}
	best := slices.MinFunc(candidates, func(a, b candidate) int { return slices.Compare(a.harm(pod), b.harm(pod)) })
	preemption.Node = best.node
	for _, victim := range best.victims {
		for _, budget := range c.budgetsOf(victim) {
			c.spent[budget]++
		}
		leaving := *victim
		leaving.Pod = victim.DeepCopy()
		leaving.DeletionTimestamp = &metav1.Time{}
		c.Remove(victim.Pod, best.node)
		c.Add(&leaving, best.node)
		// The load's copy is not kept up with a pod's status.
		preemption.Victims = append(preemption.Victims, current[*corev1.Pod](c, cache.RefOf(victim.Pod)))
	}
	return preemption, ""
}

// harm is compared item by item: budgets broken, the most important victim, how many there are,
// and whether the pod has to change its nomination.
func (c candidate) harm(pod *Pod) []int {
	harm := []int{c.violations, math.MinInt, len(c.victims), 1}
	for _, victim := range c.victims {
		harm[1] = max(harm[1], int(victim.priority))
	}
	if c.node == pod.Status.NominatedNodeName {
		harm[3] = 0
	}
	return harm
}

// hopeful returns the nodes that were refused for something that other pods cause.
func (c *Cluster) hopeful(pod *Pod) []*node {
	if c.unplaceable(pod) != "" {
		return nil
	}
	return slices.DeleteFunc(c.sift(pod, slices.Clone(c.nodes), fixedFilters, reasons{}), func(n *node) bool {
		for name, amount := range pod.requests {
			if amount.Cmp(n.Status.Allocatable[name]) > 0 {
				return true
			}
		}
		why := reasons{}
		c.sift(pod, []*node{n}, filters[len(fixedFilters):], why)
		return why[volumeMissing]+why[volumeElsewhere]+why[volumeLacking]+why[otherZone]+why[unlabelled]+why[unattracted] > 0
	})
}

// clear takes every lesser pod off a node, and puts back as many as leave room.
func (c *Cluster) clear(pod *Pod, n *node, refusals reasons) (found candidate, ok bool) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(n.priorities)), func(priority int32) bool { return priority < pod.priority }) {
		refusals[noVictims]++
		return found, false
	}
	trial := c.Fork(c.state)
	var lesser []*Pod
	for _, other := range n.pods {
		if other.priority < pod.priority {
			if trial.Remove(other.Pod, n.Name); other.DeletionTimestamp == nil {
				lesser = append(lesser, other)
			}
		}
	}
	fits := func(refusals reasons) bool {
		i, _ := trial.find(n.Name)
		return len(trial.sift(pod, []*node{trial.nodes[i]}, filters, refusals)) > 0
	}
	if !fits(refusals) {
		return found, false
	}
	slices.SortFunc(lesser, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	protected, others := c.splitByBudgets(lesser)
	for _, other := range slices.Concat(protected, others) {
		if trial.Add(other, n.Name); !fits(reasons{}) {
			trial.Remove(other.Pod, n.Name)
			found.victims = append(found.victims, other)
		}
	}
	broken, _ := c.splitByBudgets(found.victims)
	found.node, found.violations = n.Name, len(broken)
	return found, true
}

// splitByBudgets says which of some pods, the most important first, could not go along with the rest.
func (c *Cluster) splitByBudgets(pods []*Pod) (protected, others []*Pod) {
	spent := maps.Clone(c.spent)
	for _, pod := range slices.Backward(pods) {
		into := &others
		for _, ref := range c.budgetsOf(pod) {
			budget, _ := cache.PodDisruptionBudgets.Get(c.state, ref.Namespace, ref.Name)
			if spent[ref]++; spent[ref] > budget.Status.DisruptionsAllowed {
				into = &protected
			}
		}
		*into = append(*into, pod)
	}
	slices.Reverse(protected)
	slices.Reverse(others)
	return protected, others
}

func (c *Cluster) budgetsOf(pod *Pod) (budgets []cache.Ref) {
	for _, budget := range cache.PodDisruptionBudgets.In(c.state, pod.Namespace) {
		if selectorOf(budget.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, cache.RefOf(budget))
		}
	}
	return budgets
}
