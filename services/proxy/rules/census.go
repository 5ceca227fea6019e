package rules

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// resident is a pod and the address that it is known to have.
type resident struct {
	*corev1.Pod
	address netip.Addr
}

// clusterDNS is the proxy's DNS server as the pod that policies written for Kubernetes expect.
var clusterDNS = resident{address: network.DNS, Pod: &corev1.Pod{
	ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Labels: labels.Set{"k8s-app": "kube-dns"}},
	Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{
		{Name: "dns", Protocol: corev1.ProtocolUDP, ContainerPort: 53},
		{Name: "dns-tcp", Protocol: corev1.ProtocolTCP, ContainerPort: 53},
	}}}},
}}

// ingressServer is the pod that a node's requests for Ingresses count as coming from.
var ingressServer = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Labels: labels.Set{"k8s-app": "ingress"}}}

// residentsOf returns the pods that have an address of their own, and those that the proxies stand for.
func residentsOf(state *cache.State) []resident {
	residents := []resident{clusterDNS}
	for _, node := range cache.Nodes.All(state) {
		if pods, valid := network.NodeRange(node.Spec.PodCIDR); valid {
			residents = append(residents, resident{ingressServer, network.NodeSide(pods)})
		}
	}
	for _, pod := range cache.Pods.All(state) {
		if address, _ := netip.ParseAddr(pod.Status.PodIP); !pod.Spec.HostNetwork && slices.Contains(endpoints.PodsAt(state, address), pod) {
			residents = append(residents, resident{pod, address})
		}
	}
	return residents
}

func addressesOf(residents []resident) Spans {
	spans := make([]Span, len(residents))
	for i, r := range residents {
		spans[i] = Span{r.address, r.address}
	}
	return union(spans)
}

// census finds the addresses that a policy's selectors mean.
type census struct {
	namespaces []*corev1.Namespace
	all        []resident
	// in has the residents of each namespace.
	in map[string][]resident
}

func newCensus(state *cache.State) census {
	c := census{cache.Namespaces.All(state), residentsOf(state), map[string][]resident{}}
	for _, r := range c.all {
		c.in[r.Namespace] = append(c.in[r.Namespace], r)
	}
	return c
}

// peers returns the other side of a rule of a policy in a namespace.
func (c census) peers(namespace string, peers []networkingv1.NetworkPolicyPeer) Spans {
	if len(peers) == 0 {
		return everywhere
	}
	var spans []Span
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			spans = append(spans, block(peer.IPBlock)...)
		case peer.NamespaceSelector != nil:
			namespaces, pods := selectorOf(peer.NamespaceSelector), selectorOf(peer.PodSelector)
			for _, other := range c.namespaces {
				if namespaces.Matches(labels.Set(other.Labels)) {
					spans = append(spans, addressesOf(c.matching(other.Name, pods))...)
				}
			}
		case peer.PodSelector != nil:
			spans = append(spans, addressesOf(c.matching(namespace, selectorOf(peer.PodSelector)))...)
		}
	}
	return union(spans)
}

func (c census) matching(namespace string, selector labels.Selector) (matching []resident) {
	for _, r := range c.in[namespace] {
		if selector.Matches(labels.Set(r.Labels)) {
			matching = append(matching, r)
		}
	}
	return matching
}

// serving returns, by the port's number, those of the destinations that have a named port.
func (c census) serving(destinations Spans, name string, protocol corev1.Protocol) map[uint16][]resident {
	serving := map[uint16][]resident{}
	for _, r := range c.all {
		if !destinations.contains(r.address) {
			continue
		}
		for _, container := range r.Spec.Containers {
			for _, port := range container.Ports {
				if number := uint16(port.ContainerPort); port.Name == name && port.Protocol == protocol {
					serving[number] = append(serving[number], r)
				}
			}
		}
	}
	return serving
}

// selectorOf takes an absent selector to select everything.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// block is empty if it is IPv6, or has a part that cannot be read.
func block(b *networkingv1.IPBlock) Spans {
	whole, err := netip.ParsePrefix(b.CIDR)
	if err != nil || !whole.Addr().Is4() {
		return nil
	}
	spans := Spans{spanOf(whole)}
	for _, text := range b.Except {
		hole, err := netip.ParsePrefix(text)
		if err != nil || !hole.Addr().Is4() {
			return nil
		}
		spans = spans.without(spanOf(hole))
	}
	return spans
}
