package rules

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

// Guard is what NetworkPolicies make of the connections to a node's pods, or of those from them.
type Guard struct {
	// Enforced is false while the cluster has no policy for the direction, and everything passes.
	Enforced bool
	// Allowed is all that passes otherwise. It names the pods that no policy selects too, so a pod
	// that the proxy has not heard of yet is closed.
	Allowed []Allowance
}

// Allowance is a kind of connection. Neither of its sides is empty.
type Allowance struct {
	From, To Spans
	// Protocol is 0 for any, and FirstPort is 0 for any.
	Protocol            Protocol
	FirstPort, LastPort uint16
}

var policyProtocols = map[corev1.Protocol]Protocol{corev1.ProtocolTCP: TCP, corev1.ProtocolUDP: UDP, corev1.ProtocolSCTP: SCTP}

func guardsOf(state *cache.State, node string) (ingress, egress Guard) {
	policies := cache.NetworkPolicies.All(state)
	if len(policies) == 0 {
		return ingress, egress
	}
	c := newCensus(state)
	return c.guard(policies, networkingv1.PolicyTypeIngress, node), c.guard(policies, networkingv1.PolicyTypeEgress, node)
}

// guard compiles one direction of the policies for the pods of a node.
func (c census) guard(policies []*networkingv1.NetworkPolicy, direction networkingv1.PolicyType, node string) (g Guard) {
	isolated := map[resident]bool{}
	for _, policy := range policies {
		if !slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		g.Enforced = true
		selected := slices.DeleteFunc(c.matching(policy.Namespace, selectorOf(&policy.Spec.PodSelector)), func(r resident) bool { return r.Spec.NodeName != node })
		for _, r := range selected {
			isolated[r] = true
		}
		switch own := addressesOf(selected); {
		case len(own) == 0:
		case direction == networkingv1.PolicyTypeIngress:
			for _, rule := range policy.Spec.Ingress {
				g.Allowed = append(g.Allowed, c.allow(c.peers(policy.Namespace, rule.From), own, rule.Ports)...)
			}
		default:
			for _, rule := range policy.Spec.Egress {
				g.Allowed = append(g.Allowed, c.allow(own, c.peers(policy.Namespace, rule.To), rule.Ports)...)
			}
		}
	}
	if !g.Enforced {
		return g
	}
	open := addressesOf(slices.DeleteFunc(slices.Clone(c.all), func(r resident) bool { return r.Spec.NodeName != node || isolated[r] }))
	from, to := open, everywhere
	if direction == networkingv1.PolicyTypeIngress {
		from, to = to, from
	}
	g.Allowed = append(c.allow(from, to, nil), g.Allowed...)
	return g
}

func (c census) allow(from, to Spans, ports []networkingv1.NetworkPolicyPort) (allowed []Allowance) {
	if len(from) == 0 || len(to) == 0 {
		return nil
	}
	if len(ports) == 0 {
		return []Allowance{{From: from, To: to}}
	}
	for _, port := range ports {
		name := ptr.Deref(port.Protocol, corev1.ProtocolTCP)
		switch protocol, known := policyProtocols[name]; {
		case !known:
		case port.Port == nil:
			allowed = append(allowed, Allowance{From: from, To: to, Protocol: protocol})
		case port.Port.Type == intstr.Int:
			allowed = append(allowed, Allowance{from, to, protocol, uint16(port.Port.IntVal), uint16(ptr.Deref(port.EndPort, port.Port.IntVal))})
		default:
			serving := c.serving(to, port.Port.StrVal, name)
			for _, number := range slices.Sorted(maps.Keys(serving)) {
				allowed = append(allowed, Allowance{from, addressesOf(serving[number]), protocol, number, number})
			}
		}
	}
	return allowed
}
