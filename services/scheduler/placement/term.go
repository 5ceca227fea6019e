package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"wherry.dev/wherry/services/internal/cache"
)

// term is one term of a pod's affinity or anti-affinity to other pods.
type term struct {
	topologyKey string
	pods        labels.Selector
	namespaces  []string
	// namespaceSelector adds to namespaces.
	namespaceSelector labels.Selector
	weight            int
}

func termsOf(pod *corev1.Pod) (attracts, repels, prefers []term) {
	if pod.Spec.Affinity == nil {
		return nil, nil, nil
	}
	parse := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm, sign int) (terms []term) {
		for _, t := range required {
			terms = append(terms, newTerm(pod, t, 0))
		}
		for _, t := range preferred {
			prefers = append(prefers, newTerm(pod, t.PodAffinityTerm, sign*int(t.Weight)))
		}
		return terms
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		attracts = parse(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, 1)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		repels = parse(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
	return attracts, repels, prefers
}

func newTerm(pod *corev1.Pod, t corev1.PodAffinityTerm, weight int) term {
	pods := narrow(narrow(selectorOf(t.LabelSelector), pod, selection.In, t.MatchLabelKeys), pod, selection.NotIn, t.MismatchLabelKeys)
	namespaces := t.Namespaces
	if len(namespaces) == 0 && t.NamespaceSelector == nil {
		namespaces = []string{pod.Namespace}
	}
	return term{t.TopologyKey, pods, namespaces, selectorOf(t.NamespaceSelector), weight}
}

// selectorOf returns a selector that matches nothing for nil, or for one that is not valid.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}

// narrow adds to a selector the values that pod itself has for some labels.
func narrow(selector labels.Selector, pod *corev1.Pod, operator selection.Operator, keys []string) labels.Selector {
	for _, key := range keys {
		if value, ok := pod.Labels[key]; ok {
			if requirement, err := labels.NewRequirement(key, operator, []string{value}); err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	return selector
}

// matcher returns the test of whether a term is about a pod.
func (c *Cluster) matcher(t term) func(*Pod) bool {
	return func(pod *Pod) bool {
		if !t.pods.Matches(labels.Set(pod.Labels)) {
			return false
		}
		if slices.Contains(t.namespaces, pod.Namespace) {
			return true
		}
		namespace, ok := cache.Namespaces.Get(c.state, "", pod.Namespace)
		return ok && t.namespaceSelector.Matches(labels.Set(namespace.Labels))
	}
}

// domains counts pods by the value that their nodes have for one label.
type domains struct {
	key    string
	counts map[string]int
}

// census counts the pods that match, on the nodes that have the label key.
func census(nodes []*node, key string, matches func(*Pod) bool) domains {
	d := domains{key, map[string]int{}}
	for _, n := range nodes {
		value, ok := n.Labels[key]
		if !ok {
			continue
		}
		count := d.counts[value]
		for _, pod := range n.pods {
			if matches(pod) {
				count++
			}
		}
		d.counts[value] = count
	}
	return d
}

// around returns the count in a node's domain, and false if the node is in none.
func (d domains) around(n *node) (int, bool) {
	value, ok := n.Labels[d.key]
	if !ok {
		return 0, false
	}
	return d.counts[value], true
}

func (d domains) total() (sum int) {
	for _, count := range d.counts {
		sum += count
	}
	return sum
}
