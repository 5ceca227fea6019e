// Package hosts is how the nodes of different Docker hosts find each other. The server is the host
// that runs the control plane, and a guest is one that has joined it. docs/hosts.md has the whole picture.
package hosts

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// TunnelLink leads to the nodes of other hosts. A node has it only while there are any.
	TunnelLink = "wherry-vxlan"
	// TunnelPort is the UDP port of its packets, on each host.
	TunnelPort = 4789
	// ServerEngine is what compose.yaml calls the server's engine.
	ServerEngine = "main"
)

// The settings that make a Server.
const (
	APISetting = "WHERRY_SERVER_API"
	RPCSetting = "WHERRY_SERVER_GRPC"
)

// Server is where a guest reaches the gateway. On the server itself it is the zero value.
type Server struct{ API, RPC netip.AddrPort }

// ServerFromEnvironment returns the Server of this process' node.
func ServerFromEnvironment() (s Server, err error) {
	for name, into := range map[string]*netip.AddrPort{APISetting: &s.API, RPCSetting: &s.RPC} {
		if text := service.Setting(name, ""); text != "" {
			if *into, err = netip.ParseAddrPort(text); err != nil || !into.Addr().Is4() {
				return s, fmt.Errorf("%s must be an IPv4 address and a port, not %q", name, text)
			}
		}
	}
	return s, nil
}

// Peer is a node of another host.
type Peer struct {
	// Address is the node's own, and Host that to which the tunnel sends its packets.
	Address, Host netip.Addr
	Pods          netip.Prefix
}

// Peers returns, by name, the nodes that own reaches through the tunnel.
func (s Server) Peers(own *corev1.Node, nodes []*corev1.Node) map[string]Peer {
	peers := map[string]Peer{}
	for _, node := range nodes {
		if !Apart(own, node) {
			continue
		}
		pods, hasPods := network.NodeRange(node.Spec.PodCIDR)
		peer := Peer{addressOf(node, corev1.NodeInternalIP), addressOf(node, corev1.NodeExternalIP), pods}
		// Behind a NAT the server may not know the address that leads to it. A guest does.
		if node.Labels[dockervolume.EngineLabel] == ServerEngine {
			peer.Host = s.API.Addr()
		}
		if hasPods && Routable(peer.Address) && Routable(peer.Host) && peer.Address != addressOf(own, corev1.NodeInternalIP) && peer.Address != s.API.Addr() {
			peers[node.Name] = peer
		}
	}
	return peers
}

// Apart reports whether two nodes are known to be on different engines. Either may be nil.
func Apart(a, b *corev1.Node) bool {
	if a == nil || b == nil {
		return false
	}
	one, other := a.Labels[dockervolume.EngineLabel], b.Labels[dockervolume.EngineLabel]
	return one != "" && other != "" && one != other
}

// Routable reports whether an address can be that of a host or a node.
func Routable(address netip.Addr) bool {
	return address.Is4() && address.IsGlobalUnicast() && !network.Pods.Contains(address) && !network.Services.Contains(address)
}

func addressOf(node *corev1.Node, kind corev1.NodeAddressType) netip.Addr {
	for _, reported := range node.Status.Addresses {
		if address, err := netip.ParseAddr(reported.Address); err == nil && reported.Type == kind {
			return address
		}
	}
	return netip.Addr{}
}
