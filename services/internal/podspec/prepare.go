package podspec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PrepareNew works out the parts of a new pod's spec that follow from the rest of the pod.
func PrepareNew(pod *corev1.Pod) {
	completePodResources(&pod.Spec)
	adoptAppArmorAnnotations(pod)
	for _, c := range pod.Spec.TopologySpreadConstraints {
		narrow(c.LabelSelector, metav1.LabelSelectorOpIn, c.MatchLabelKeys, pod.Labels)
	}
	if a := pod.Spec.Affinity; a != nil {
		narrowTerms(a.PodAffinity, pod.Labels)
		narrowTerms((*corev1.PodAffinity)(a.PodAntiAffinity), pod.Labels)
	}
}

func narrowTerms(affinity *corev1.PodAffinity, labels map[string]string) {
	if affinity == nil {
		return
	}
	narrowTerm := func(term corev1.PodAffinityTerm) {
		narrow(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys, labels)
		narrow(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys, labels)
	}
	for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		narrowTerm(term)
	}
	for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		narrowTerm(term.PodAffinityTerm)
	}
}

// narrow adds the pod's own values of some labels to a selector, so the scheduler need not.
func narrow(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string, labels map[string]string) {
	for _, key := range keys {
		if value, found := labels[key]; found && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
}
