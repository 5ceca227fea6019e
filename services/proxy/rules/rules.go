// Package rules compiles Services, pods and NetworkPolicies into what one node's kernel must do.
// It does no I/O, and its result holds only addresses and numbers: no user's text reaches a rule.
package rules

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/hosts"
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
	// Address is its address, with the length of the network that its host's nodes share.
	Address netip.Prefix
	Server  hosts.Server
}

// Frontend is where clients connect: a port on a ClusterIP, an external IP or a node's address.
type Frontend struct {
	netip.AddrPort
	Protocol Protocol
}

// String reads like "10.96.0.2:80/TCP".
func (f Frontend) String() string {
	if f.Protocol == UDP {
		return f.AddrPort.String() + "/UDP"
	}
	return f.AddrPort.String() + "/TCP"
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
	// Peers has the address of the node behind each other pod range of this host.
	Peers map[netip.Prefix]netip.Addr
	// Distant has the addresses of the nodes that are reached through the tunnel, which the agent routes.
	Distant map[netip.Addr]bool
	// Side is the node's address in its own pod range, if it has a range.
	Side netip.Addr
	// OpenNodes has the addresses of the nodes that pods may connect to, because a pod is there.
	OpenNodes map[netip.Addr]bool

	Ingress, Egress Guard
}

func (r *Ruleset) makeRoom() {
	r.Backends, r.Local, r.Affinity = map[Frontend][]netip.AddrPort{}, map[Frontend]int{}, map[Frontend]time.Duration{}
}

func (r *Ruleset) put(frontend Frontend, t target) {
	if len(t.backends) == 0 {
		return
	}
	if r.Backends[frontend] = t.backends; t.local {
		r.Local[frontend] = t.near
	}
	if t.affinity > 0 {
		r.Affinity[frontend] = t.affinity
	}
}
