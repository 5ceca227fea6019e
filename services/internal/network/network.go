// Package network holds the cluster's address plan, on which every service must agree.
package network

import "net/netip"

// Domain is the DNS suffix of Services and pods.
const Domain = "cluster.local"

// The ports that a Service may take on every node.
const (
	FirstNodePort = 30000
	LastNodePort  = 32767
)

// The ports at which each node's proxy serves Ingresses. A connection to one of the last two begins
// with a line of the PROXY protocol, in which a forwarder announces its client.
const (
	IngressHTTP = 10280 + iota
	IngressHTTPS
	AnnouncedHTTP
	AnnouncedHTTPS
)

// IsIngressPort reports whether a port of the nodes is the proxies' own.
func IsIngressPort(port int32) bool { return port >= IngressHTTP && port <= AnnouncedHTTPS }

// IngressMark is on the packets that a proxy sends for Ingresses. Session affinity marks packets with
// an endpoint's address, and this is a loopback address in either byte order.
const IngressMark = 0x7f00007f

// NodeSide returns the address that a node has in its own range of pods.
func NodeSide(pods netip.Prefix) netip.Addr { return pods.Addr().Next() }

// NodeRange parses a node's podCIDR, and reports whether it is a share of Pods.
func NodeRange(podCIDR string) (netip.Prefix, bool) {
	pods, err := netip.ParsePrefix(podCIDR)
	if err != nil || pods.Bits() != NodeBits || !Pods.Contains(pods.Addr()) {
		return netip.Prefix{}, false
	}
	return pods.Masked(), true
}

// NodeBits is the prefix length of one node's share of Pods.
const NodeBits = 24

var (
	// Pods is the range of all pod addresses.
	Pods = own.Pods
	// Services is the range of ClusterIPs.
	Services = own.Services
	// API is the ClusterIP of the Service default/kubernetes.
	API = nth(Services, 1)
	// DNS is where each node's proxy answers its pods' queries. No Service may take it.
	DNS = nth(Services, 10)
)
