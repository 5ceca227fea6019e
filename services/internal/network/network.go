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

// NodeBits is the prefix length of one node's share of Pods.
const NodeBits = 24

var (
	// Pods is the range of all pod addresses.
	Pods = netip.MustParsePrefix("10.244.0.0/16")
	// Services is the range of ClusterIPs.
	Services = netip.MustParsePrefix("10.96.0.0/16")
	// API is the ClusterIP of the Service default/kubernetes.
	API = netip.MustParseAddr("10.96.0.1")
	// DNS is where each node's proxy answers its pods' queries. No Service may take it.
	DNS = netip.MustParseAddr("10.96.0.10")
)
