package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/terminal"
)

func matches(selector *metav1.LabelSelector, own labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(own)
}

// isolating returns the policies that close one direction of a pod to all that they do not allow.
func (e *Evidence) isolating(pod *corev1.Pod, direction networkingv1.PolicyType) []*networkingv1.NetworkPolicy {
	if !e.Policies.Whole {
		return nil // One that is hidden might allow anything.
	}
	return slices.DeleteFunc(slices.Clone(e.Policies.Items), func(policy *networkingv1.NetworkPolicy) bool {
		return !slices.Contains(policy.Spec.PolicyTypes, direction) || !matches(&policy.Spec.PodSelector, pod.Labels)
	})
}

func covers(ports []networkingv1.NetworkPolicyPort, protocol corev1.Protocol, number int32, declared []corev1.ContainerPort) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(port networkingv1.NetworkPolicyPort) bool {
		if ptr.Deref(port.Protocol, corev1.ProtocolTCP) != protocol || port.Port == nil {
			return ptr.Deref(port.Protocol, corev1.ProtocolTCP) == protocol
		}
		first := resolve(*port.Port, protocol, declared)
		return first <= number && number <= ptr.Deref(port.EndPort, first)
	})
}

// somebody reports whether a peer may stand for a client that exists.
func (e *Evidence) somebody(peer networkingv1.NetworkPolicyPeer) bool {
	switch {
	case peer.IPBlock != nil:
		return true
	case peer.NamespaceSelector != nil:
		return !e.Namespaces.Whole || slices.ContainsFunc(e.Namespaces.Items, func(n *corev1.Namespace) bool { return matches(peer.NamespaceSelector, n.Labels) })
	}
	return !e.Peers.Whole || slices.ContainsFunc(e.Peers.Items, func(p Peer) bool { return matches(peer.PodSelector, p.Labels) })
}

// blockingPolicy finds a Service that nobody can reach. One that only some can reach is as its
// policies' author wanted, and so is a port that is closed beside one that is open.
func blockingPolicy(e *Evidence, service *corev1.Service) []Finding {
	pods := e.serving(service)
	if len(pods) == 0 || len(service.Spec.Ports) == 0 {
		return nil
	}
	var names, absent, allowed []string
	for _, pod := range pods {
		policies := e.isolating(pod, networkingv1.PolicyTypeIngress)
		if len(policies) == 0 {
			return e.blockedClients(service, pods)
		}
		for _, policy := range policies {
			names = append(names, policy.Name)
			for _, rule := range policy.Spec.Ingress {
				if !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
					return covers(rule.Ports, port.Protocol, resolve(port.TargetPort, port.Protocol, portsOf(pod)), portsOf(pod))
				}) {
					allowed = append(allowed, portNames(rule.Ports)...)
					continue
				}
				if len(rule.From) == 0 || slices.ContainsFunc(rule.From, e.somebody) {
					return e.blockedClients(service, pods)
				}
				for _, peer := range rule.From {
					absent = append(absent, peerName(peer))
				}
			}
		}
	}
	first := service.Spec.Ports[0]
	number := resolve(first.TargetPort, first.Protocol, portsOf(pods[0]))
	f := Finding{Layer: networking, Reason: "BlockedByNetworkPolicy", Outlook: Stuck, Fix: e.allowIn(service, pods[0])}
	switch by := "the NetworkPolicy " + listed(distinct(names)); {
	case len(absent) > 0:
		f.Outlook, f.Message = Tolerable, fmt.Sprintf("Nobody can reach it: %s lets in only %s, and there are none.", by, listed(distinct(absent)))
	case len(allowed) > 0:
		f.Message = fmt.Sprintf("Nobody can reach it: %s opens only port %s of its pods, and its targetPort is %d/%s.", by, listed(distinct(allowed)), number, first.Protocol)
	default:
		f.Message = fmt.Sprintf("Nobody can reach it: %s lets nothing in to its pods, on port %d or any other.", by, number)
	}
	return []Finding{f}
}

func (e *Evidence) allowIn(service *corev1.Service, pod *corev1.Pod) Fix {
	rule, who := networkingv1.NetworkPolicyIngressRule{}, "anybody"
	if service.Spec.Type == corev1.ServiceTypeClusterIP {
		rule.From, who = []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}, "the pods of its namespace"
		if len(Judged[*networkingv1.Ingress](e)) > 0 {
			rule.From, who = append(rule.From, entrancePeer), who+" and the Ingress"
		}
	}
	for _, port := range service.Spec.Ports {
		rule.Ports = append(rule.Ports, networkingv1.NetworkPolicyPort{Protocol: &port.Protocol, Port: new(intstr.FromInt32(resolve(port.TargetPort, port.Protocol, portsOf(pod))))})
	}
	return advise(fmt.Sprintf("Allow its clients. This lets in %s:", who), applyPolicy(service, "allow-", networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: service.Spec.Selector}, Ingress: []networkingv1.NetworkPolicyIngressRule{rule},
	}))
}

func applyPolicy(service *corev1.Service, prefix string, spec networkingv1.NetworkPolicySpec) string {
	text, _ := json.Marshal(networkingv1.NetworkPolicy{ // A policy always encodes.
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: prefix + "service-" + service.Name}, Spec: spec,
	})
	return "echo " + terminal.Word(string(text)) + " | " + kubectl(service.Namespace, "apply", "-f", "-")
}

func portNames(ports []networkingv1.NetworkPolicyPort) (names []string) {
	for _, port := range ports {
		number := ptr.Deref(port.Port, intstr.FromString("any"))
		names = append(names, fmt.Sprintf("%s/%s", &number, ptr.Deref(port.Protocol, corev1.ProtocolTCP)))
	}
	return names
}

func peerName(peer networkingv1.NetworkPolicyPeer) string {
	if peer.NamespaceSelector != nil {
		return "namespaces with " + metav1.FormatLabelSelector(peer.NamespaceSelector)
	}
	return strings.TrimSuffix("pods with "+metav1.FormatLabelSelector(peer.PodSelector), " with <none>")
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
