// Package rules compiles Services, EndpointSlices and Nodes into what one node's kernel must do.
// It does no I/O, and its result holds only addresses and numbers: no user's text reaches a rule.
package rules

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// Protocol is an IP protocol's number.
type Protocol uint8

// The protocols that Services carry.
const (
	TCP Protocol = 6
	UDP Protocol = 17
)

var protocols = map[corev1.Protocol]Protocol{corev1.ProtocolTCP: TCP, corev1.ProtocolUDP: UDP}

// Node is the node that rules are compiled for.
type Node struct {
	Name string
	// Address is its address, with the length of the network that the nodes share.
	Address netip.Prefix
}

// Frontend is where clients connect: a ClusterIP and port, or the node's address and a NodePort.
type Frontend struct {
	netip.AddrPort
	Protocol Protocol
}

// Ruleset is everything about a node's network that follows from the cluster's objects.
type Ruleset struct {
	// Backends has the sorted endpoints of each frontend that has any. All others are refused.
	Backends map[Frontend][]netip.AddrPort
	// Peers has the address of the node behind each other pod range.
	Peers map[netip.Prefix]netip.Addr
}

// Compile returns a node's rules for a state of the proxies' view.
func Compile(state *cache.State, node Node) Ruleset {
	ruleset := Ruleset{Backends: map[Frontend][]netip.AddrPort{}, Peers: map[netip.Prefix]netip.Addr{}}
	for _, service := range cache.Services.All(state) {
		ruleset.addService(state, service, node)
	}
	for _, peer := range cache.Nodes.All(state) {
		ruleset.addPeer(peer, node)
	}
	return ruleset
}

func (r Ruleset) addService(state *cache.State, service *corev1.Service, node Node) {
	clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil || !network.Services.Contains(clusterIP) || clusterIP == network.DNS {
		return
	}
	ready := endpoints.Ready(state, service)
	if clusterIP == network.API {
		// This Service alone may lead into the control plane's network, so only the gateway's own
		// slice says where to.
		ready = slices.DeleteFunc(ready, func(e endpoints.Endpoint) bool { return e.Slice.Name != service.Name })
	}
	for _, port := range service.Spec.Ports {
		protocol, carried := protocols[port.Protocol]
		backends := backendsOf(ready, port)
		if !carried || len(backends) == 0 {
			continue
		}
		r.Backends[Frontend{netip.AddrPortFrom(clusterIP, uint16(port.Port)), protocol}] = backends
		if port.NodePort != 0 {
			r.Backends[Frontend{netip.AddrPortFrom(node.Address.Addr(), uint16(port.NodePort)), protocol}] = backends
		}
	}
}

func backendsOf(ready []endpoints.Endpoint, port corev1.ServicePort) []netip.AddrPort {
	var backends []netip.AddrPort
	for _, endpoint := range ready {
		if number, ok := endpoint.Port(port); ok {
			backends = append(backends, netip.AddrPortFrom(endpoint.Address, number))
		}
	}
	slices.SortFunc(backends, netip.AddrPort.Compare)
	return slices.Compact(backends)
}

func (r Ruleset) addPeer(peer *corev1.Node, node Node) {
	pods, err := netip.ParsePrefix(peer.Spec.PodCIDR)
	if err != nil || peer.Name == node.Name || pods.Bits() != network.NodeBits || !network.Pods.Contains(pods.Addr()) {
		return
	}
	for _, reported := range peer.Status.Addresses {
		// After the cluster has been down, a Node has its old address until its agent reports.
		// That may be on another network, or be this node's now.
		address, err := netip.ParseAddr(reported.Address)
		if err == nil && reported.Type == corev1.NodeInternalIP && node.Address.Contains(address) && address != node.Address.Addr() {
			r.Peers[pods.Masked()] = address
			return
		}
	}
}
