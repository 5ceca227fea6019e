package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/check"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func validateAffinity(at check.Field, affinity *corev1.Affinity) {
	if a := affinity.NodeAffinity; a != nil {
		validateNodeAffinity(at.Child("nodeAffinity"), a)
	}
	if a := affinity.PodAffinity; a != nil {
		validatePodAffinity(at.Child("podAffinity"), a)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		validatePodAffinity(at.Child("podAntiAffinity"), (*corev1.PodAffinity)(a))
	}
}

func validateNodeAffinity(at check.Field, affinity *corev1.NodeAffinity) {
	if selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		ValidateNodeSelector(at.Child(requiredTerms), selector)
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.Child(preferredTerms).Index(i)
		check.Between(at.Child("weight"), &term.Weight, 1, 100)
		validateNodeTerm(at.Child("preference"), term.Preference)
	}
}

// ValidateNodeSelector checks the terms of which a node must meet one.
func ValidateNodeSelector(at check.Field, selector *corev1.NodeSelector) {
	at = at.Child("nodeSelectorTerms")
	at.NotEmpty(len(selector.NodeSelectorTerms))
	for i, term := range selector.NodeSelectorTerms {
		validateNodeTerm(at.Index(i), term)
		// A preference may name a value that no label can have. A requirement may not.
		for j, expression := range term.MatchExpressions {
			for k, value := range expression.Values {
				at.Index(i).Child("matchExpressions").Index(j).Child("values").Index(k).LabelValue(value)
			}
		}
	}
}

func validateNodeTerm(at check.Field, term corev1.NodeSelectorTerm) {
	for i, r := range term.MatchExpressions {
		at := at.Child("matchExpressions").Index(i)
		at.Child("key").QualifiedName(r.Key)
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			at.Child("values").NotEmpty(len(r.Values))
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				at.Child("values").Forbidden(string(r.Operator) + " takes no values")
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if len(r.Values) != 1 {
				at.Child("values").Required(string(r.Operator) + " takes exactly one value")
			}
		default:
			at.Child("operator").Invalid(r.Operator, "must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
		}
	}
	for i, r := range term.MatchFields {
		at := at.Child("matchFields").Index(i)
		if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
			at.Child("operator").Invalid(r.Operator, "must be In or NotIn")
		} else if len(r.Values) != 1 {
			at.Child("values").Required("a field takes exactly one value")
		}
		if r.Key != metav1.ObjectNameField {
			at.Child("key").Invalid(r.Key, "must be "+metav1.ObjectNameField)
			continue
		}
		for j, value := range r.Values {
			at.Child("values").Index(j).DNSSubdomain(value)
		}
	}
}

func validatePodAffinity(at check.Field, affinity *corev1.PodAffinity) {
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		validatePodTerm(at.Child(requiredTerms).Index(i), term)
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.Child(preferredTerms).Index(i)
		check.Between(at.Child("weight"), &term.Weight, 1, 100)
		validatePodTerm(at.Child("podAffinityTerm"), term.PodAffinityTerm)
	}
}

func validatePodTerm(at check.Field, term corev1.PodAffinityTerm) {
	at.Child("labelSelector").Selector(term.LabelSelector)
	at.Child("namespaceSelector").Selector(term.NamespaceSelector)
	for _, namespace := range term.Namespaces {
		at.Child("namespace").DNSLabel(namespace)
	}
	validateLabelKeys(at, term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
	at.Child("topologyKey").Present(term.TopologyKey)
	at.Child("topologyKey").QualifiedName(term.TopologyKey)
}

// validateLabelKeys checks the keys whose values, on the pod itself, narrow a selector.
func validateLabelKeys(at check.Field, selector *metav1.LabelSelector, match, mismatch []string) {
	for name, keys := range check.Sorted(map[string][]string{"matchLabelKeys": match, "mismatchLabelKeys": mismatch}) {
		if len(keys) > 0 && selector == nil {
			at.Child(name).Forbidden("needs a labelSelector")
			continue
		}
		for i, key := range keys {
			at.Child(name).Index(i).QualifiedName(key)
		}
	}
	for i, key := range match {
		// A pod's selector already has one use of the key, which the server added.
		if uses(selector, key) > 1 {
			at.Index(i).Invalid(key, "is in both matchLabelKeys and labelSelector")
		}
		if slices.Contains(mismatch, key) {
			at.Child("matchLabelKeys").Index(i).Invalid(key, "is also in mismatchLabelKeys")
		}
	}
}

func uses(selector *metav1.LabelSelector, key string) int {
	if selector == nil {
		return 0
	}
	_, labelled := selector.MatchLabels[key]
	count := check.Count(labelled)
	for _, expression := range selector.MatchExpressions {
		count += check.Count(expression.Key == key)
	}
	return count
}
