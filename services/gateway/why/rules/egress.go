package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// blockedClients finds a ClusterIP that no pod of its namespace may send to, for somebody who asks after it.
func (e *Evidence) blockedClients(service *corev1.Service, backends []*corev1.Pod) []Finding {
	if service.UID != e.Asked || service.Spec.Type != corev1.ServiceTypeClusterIP || !e.Peers.Whole {
		return nil
	}
	var names, clients []string
	for _, peer := range e.Peers.Items {
		if peer.Owned || Selects(service, peer.Labels) {
			continue
		}
		policies := e.isolating(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: peer.Labels}}, networkingv1.PolicyTypeEgress)
		if len(policies) == 0 || slices.ContainsFunc(policies, func(policy *networkingv1.NetworkPolicy) bool { return letsOut(policy, service, backends[0]) }) {
			return nil
		}
		names, clients = append(names, namesOf(policies)...), append(clients, peer.Ref)
	}
	if len(clients) == 0 {
		return nil
	}
	to := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: service.Spec.Selector}}}
	return []Finding{{
		Layer: networking, Reason: "BlockedByNetworkPolicy", Outlook: Tolerable,
		Message: fmt.Sprintf("No pod in its namespace can reach it: the NetworkPolicy %s lets nothing out of %s to its pods.", listed(distinct(names)), listed(clients)),
		Fix: advise("Let the isolated pods reach it; they need port 53 as well, to look up its name:", applyPolicy(service, "allow-to-", networkingv1.NetworkPolicySpec{
			PodSelector: e.Policies.Items[slices.Index(namesOf(e.Policies.Items), names[0])].Spec.PodSelector,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: to}, {Ports: []networkingv1.NetworkPolicyPort{
				{Protocol: new(corev1.ProtocolUDP), Port: new(intstr.FromInt32(53))}, {Port: new(intstr.FromInt32(53))},
			}}},
		})),
	}}
}

func letsOut(policy *networkingv1.NetworkPolicy, service *corev1.Service, to *corev1.Pod) bool {
	return slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return (len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(peer networkingv1.NetworkPolicyPeer) bool {
			return peer.PodSelector == nil || matches(peer.PodSelector, to.Labels)
		})) && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return covers(rule.Ports, port.Protocol, resolve(port.TargetPort, port.Protocol, portsOf(to)), portsOf(to))
		})
	})
}

// egressNote is a sentence for the finding on a failing pod that cannot look up names, or "".
func (e *Evidence) egressNote(pod *corev1.Pod) string {
	policies := e.isolating(pod, networkingv1.PolicyTypeEgress)
	dns := []corev1.ContainerPort{{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP}}
	for _, policy := range policies {
		if slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
			return covers(rule.Ports, corev1.ProtocolUDP, 53, dns) &&
				(len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(peer networkingv1.NetworkPolicyPeer) bool {
					return peer.NamespaceSelector != nil || peer.IPBlock != nil
				}))
		}) {
			return ""
		}
	}
	if len(policies) == 0 {
		return ""
	}
	return fmt.Sprintf(" It cannot look up names, because the NetworkPolicy %s lets no DNS out.", listed(namesOf(policies)))
}
