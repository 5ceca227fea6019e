package kinds

import (
	"cmp"
	"math"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/internal/check"
)

// NetworkPolicy says which connections a set of pods may have.
var NetworkPolicy = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"),
	Plural:           "networkpolicies",
	ShortNames:       []string{"netpol"},
	Namespaced:       true,
	Columns:          columns{nameColumn, text("Pod-Selector", "The labels of the pods that the policy is for."), ageColumn},
}, rules[networkingv1.NetworkPolicy]{
	list:     &networkingv1.NetworkPolicyList{},
	defaults: defaultNetworkPolicy,
	validate: func(at check.Field, p, _ *networkingv1.NetworkPolicy) {
		at, spec := at.Child("spec"), &p.Spec
		at.Child("podSelector").Selector(&spec.PodSelector)
		for i, rule := range spec.Ingress {
			validatePolicyPorts(at.Child("ingress").Index(i).Child("ports"), rule.Ports)
			validatePeers(at.Child("ingress").Index(i).Child("from"), rule.From)
		}
		for i, rule := range spec.Egress {
			validatePolicyPorts(at.Child("egress").Index(i).Child("ports"), rule.Ports)
			validatePeers(at.Child("egress").Index(i).Child("to"), rule.To)
		}
		if len(spec.PolicyTypes) > 2 {
			at.Child("policyTypes").Invalid(spec.PolicyTypes, "may have two items at most")
			return
		}
		for i, direction := range spec.PolicyTypes {
			check.OneOf(at.Child("policyTypes").Index(i), &direction, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
		}
	},
	changed: func(p, old *networkingv1.NetworkPolicy) bool { return check.Differ(p.Spec, old.Spec) },
	cells: func(p *networkingv1.NetworkPolicy) []any {
		return []any{p.Name, metav1.FormatLabelSelector(&p.Spec.PodSelector), age(p)}
	},
})

func defaultNetworkPolicy(p *networkingv1.NetworkPolicy) {
	spec := &p.Spec
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i, port := range ports {
			ports[i].Protocol = cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
		}
	}
	for _, rule := range spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultPorts(rule.Ports)
	}
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

func validatePolicyPorts(at check.Field, ports []networkingv1.NetworkPolicyPort) {
	for i, port := range ports {
		at := at.Index(i)
		check.OneOf(at.Child("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		if port.Port != nil {
			at.Child("port").PortOrName(*port.Port)
		}
		switch {
		case port.EndPort == nil:
		case port.Port == nil || port.Port.Type != intstr.Int:
			at.Child("endPort").Invalid(*port.EndPort, "needs port to be a number")
		default:
			check.Between(at.Child("endPort"), port.EndPort, max(port.Port.IntVal, 1), math.MaxUint16)
		}
	}
}

func validatePeers(at check.Field, peers []networkingv1.NetworkPolicyPeer) {
	for i, peer := range peers {
		at, selects := at.Index(i), peer.PodSelector != nil || peer.NamespaceSelector != nil
		at.Child("podSelector").Selector(peer.PodSelector)
		at.Child("namespaceSelector").Selector(peer.NamespaceSelector)
		if peer.IPBlock == nil {
			if !selects {
				at.Required("needs a selector or an ipBlock")
			}
			continue
		}
		if selects {
			at.Forbidden("an ipBlock and a selector exclude each other")
		}
		validateBlock(at.Child("ipBlock"), peer.IPBlock)
	}
}

func validateBlock(at check.Field, block *networkingv1.IPBlock) {
	if !at.Child("cidr").Present(block.CIDR) {
		return
	}
	at.Child("cidr").CIDR(block.CIDR)
	network, err := netip.ParsePrefix(block.CIDR)
	if err != nil {
		return
	}
	for i, text := range block.Except {
		at := at.Child("except").Index(i)
		at.CIDR(text)
		if hole, err := netip.ParsePrefix(text); err == nil && (!network.Contains(hole.Addr()) || hole.Bits() <= network.Bits()) {
			at.Invalid(text, "must be a smaller network within cidr")
		}
	}
}
