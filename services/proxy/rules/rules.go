// Package rules compiles Services, pods and NetworkPolicies into what one node's kernel must do.
// It does no I/O, and its result holds only addresses and numbers: no user's text reaches a rule.
package rules

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
)

// Protocol is an IP protocol's number.
type Protocol uint8

// The protocols that policies name. Services carry the first two.
const (
	TCP  Protocol = 6
	UDP  Protocol = 17
	SCTP Protocol = 132
)

var protocols = map[corev1.Protocol]Protocol{corev1.ProtocolTCP: TCP, corev1.ProtocolUDP: UDP}

// Node is the node that rules are compiled for.
type Node struct {
	Name string
	// Address is its address, with the length of the network that the nodes share.
	Address netip.Prefix
}

// Frontend is where clients connect: a port on a ClusterIP, an external IP or a node's address.
type Frontend struct {
	netip.AddrPort
	Protocol Protocol
}

// Ruleset is everything about a node's network that follows from the cluster's objects.
type Ruleset struct {
	// Backends has the endpoints of each frontend that has any: those on this node, then the rest.
	Backends map[Frontend][]netip.AddrPort
	// Local has the frontends that send clients from outside the node only to its own endpoints,
	// and how many those are.
	Local map[Frontend]int
	// Affinity has the frontends at which a client keeps its endpoint, and for how long.
	Affinity map[Frontend]time.Duration
	// Peers has the address of the node behind each other pod range.
	Peers map[netip.Prefix]netip.Addr

	Ingress, Egress Guard
}

// Compile returns a node's rules for a state of the proxies' view.
func Compile(state *cache.State, node Node) Ruleset {
	ruleset := Ruleset{
		Backends: map[Frontend][]netip.AddrPort{}, Local: map[Frontend]int{}, Affinity: map[Frontend]time.Duration{},
		Peers: map[netip.Prefix]netip.Addr{},
	}
	nodes := map[string]netip.Addr{node.Name: node.Address.Addr()}
	for _, peer := range cache.Nodes.All(state) {
		pods, valid := podRange(peer)
		if address, reachable := node.addressOf(peer); valid && reachable {
			ruleset.Peers[pods], nodes[peer.Name] = address, address
		}
	}
	residents := residentsOf(state)
	frontends{ruleset, node, nodes, map[Frontend]bool{}}.add(state, residents)
	if policies := cache.NetworkPolicies.All(state); len(policies) > 0 {
		c := newCensus(state, residents)
		ruleset.Ingress = c.guard(policies, networkingv1.PolicyTypeIngress, node.Name)
		ruleset.Egress = c.guard(policies, networkingv1.PolicyTypeEgress, node.Name)
	}
	return ruleset
}

func podRange(node *corev1.Node) (netip.Prefix, bool) {
	pods, err := netip.ParsePrefix(node.Spec.PodCIDR)
	if err != nil || pods.Bits() != network.NodeBits || !network.Pods.Contains(pods.Addr()) {
		return netip.Prefix{}, false
	}
	return pods.Masked(), true
}

// addressOf returns where another node can be reached, if it can.
func (n Node) addressOf(peer *corev1.Node) (netip.Addr, bool) {
	for _, reported := range peer.Status.Addresses {
		// After the cluster has been down, a Node has its old address until its agent reports.
		// That may be on another network, or be this node's now.
		address, err := netip.ParseAddr(reported.Address)
		if err == nil && reported.Type == corev1.NodeInternalIP && n.Address.Contains(address) && address != n.Address.Addr() {
			return address, peer.Name != n.Name
		}
	}
	return netip.Addr{}, false
}
