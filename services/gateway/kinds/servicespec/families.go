package servicespec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

const onlyIPv4 = "this cluster has IPv4 only"

func validateClusterIPs(at check.Field, spec *corev1.ServiceSpec) {
	addresses := at.Child("clusterIPs")
	if len(spec.ClusterIPs) > 0 && (spec.ClusterIP == "" || spec.ClusterIPs[0] != spec.ClusterIP) {
		addresses.Invalid(spec.ClusterIPs, "must begin with clusterIP")
	}
	wellFormed := at.Passes(func() {
		for i, address := range spec.ClusterIPs {
			if i > 0 || address != corev1.ClusterIPNone {
				addresses.Index(i).IP(address)
			} else if len(spec.ClusterIPs) > 1 {
				addresses.Invalid(spec.ClusterIPs, "None must stand alone")
			}
		}
		seen := check.Unique[corev1.IPFamily]{}
		for i, family := range spec.IPFamilies {
			check.OneOf(at.Child("ipFamilies").Index(i), &family, corev1.IPv4Protocol, corev1.IPv6Protocol)
			seen.Add(at.Child("ipFamilies").Index(i), family)
		}
		check.OneOf(at.Child("ipFamilyPolicy"), spec.IPFamilyPolicy,
			corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	})
	if wellFormed && at.Passes(func() { addresses.OnePerFamily(spec.ClusterIPs) }) {
		validateFamilies(at, spec)
	}
}

// validateFamilies checks well-formed addresses and families against what the cluster has.
func validateFamilies(at check.Field, spec *corev1.ServiceSpec) {
	policy := *spec.IPFamilyPolicy
	if policy == corev1.IPFamilyPolicySingleStack && max(len(spec.ClusterIPs), len(spec.IPFamilies)) > 1 {
		at.Child("ipFamilyPolicy").Invalid(policy, "allows only one address and one family")
	}
	for i, address := range spec.ClusterIPs[:min(len(spec.ClusterIPs), len(spec.IPFamilies))] {
		if address != corev1.ClusterIPNone && !strings.Contains(address, ":") && spec.IPFamilies[i] == corev1.IPv6Protocol {
			at.Child("clusterIPs").Index(i).Invalid(address, "must be an IPv6 address, as ipFamilies says")
			return
		}
	}
	if isUnmanaged(spec) {
		return
	}
	if policy == corev1.IPFamilyPolicyRequireDualStack {
		at.Child("ipFamilyPolicy").Invalid(policy, onlyIPv4)
	}
	for i, address := range spec.ClusterIPs {
		if strings.Contains(address, ":") {
			at.Child("clusterIPs").Index(i).Invalid(address, onlyIPv4)
		}
	}
	for i, family := range spec.IPFamilies {
		if family != corev1.IPv4Protocol {
			at.Child("ipFamilies").Index(i).Invalid(family, onlyIPv4)
		}
	}
}
