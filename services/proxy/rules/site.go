package rules

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// site is a node among the others.
type site struct {
	Node
	zone string
	side netip.Addr
	// nodes has the addresses of this node and of its peers, by name.
	nodes map[string]netip.Addr
	peers map[netip.Prefix]netip.Addr
	// distant has those of the addresses that are on other hosts.
	distant map[netip.Addr]bool
}

func newSite(state *cache.State, node Node) *site {
	s := &site{Node: node, nodes: map[string]netip.Addr{node.Name: node.Address.Addr()}, peers: map[netip.Prefix]netip.Addr{}}
	own, _ := cache.Nodes.Get(state, "", node.Name)
	s.distant = map[netip.Addr]bool{}
	tunnelled := node.Server.Peers(own, cache.Nodes.All(state))
	for _, other := range cache.Nodes.All(state) {
		pods, valid := network.NodeRange(other.Spec.PodCIDR)
		if peer, distant := tunnelled[other.Name]; distant {
			s.distant[peer.Address], s.nodes[other.Name] = true, peer.Address
		} else if address, reachable := node.addressOf(other); valid && reachable {
			s.peers[pods], s.nodes[other.Name] = address, address
		}
		if other.Name == node.Name {
			if s.zone = other.Labels[corev1.LabelTopologyZone]; valid {
				s.side = network.NodeSide(pods)
			}
		}
	}
	return s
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

// openNodes returns the addresses of the nodes that have a hostNetwork pod.
func (s *site) openNodes(state *cache.State) map[netip.Addr]bool {
	open := map[netip.Addr]bool{}
	for _, address := range s.nodes {
		if len(endpoints.PodsAt(state, address)) > 0 {
			open[address] = true
		}
	}
	return open
}

var withHostPorts = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string {
	// A hostNetwork pod listens on its node by itself.
	if pod.Spec.HostNetwork || len(hostports.Wanted(pod)) == 0 {
		return nil
	}
	return []string{""}
})

// hostPorts covers the pods of other nodes too, because a pod may not connect to those nodes.
func (s *site) hostPorts(state *cache.State) (claims []claim) {
	for _, pod := range withHostPorts.Lookup(state, "") {
		address, _ := netip.ParseAddr(pod.Status.PodIP)
		if !slices.Contains(endpoints.PodsAt(state, address), pod) {
			continue
		}
		for _, port := range hostports.Wanted(pod) {
			at, open := s.hostAddress(pod.Spec.NodeName, port)
			if protocol, carried := protocols[port.Protocol]; open && carried {
				claims = append(claims, claim{
					frontend: Frontend{netip.AddrPortFrom(at, uint16(port.HostPort)), protocol}, rank: hostPort, since: pod.CreationTimestamp.Time,
					target: target{backends: []netip.AddrPort{netip.AddrPortFrom(address, uint16(port.ContainerPort))}},
				})
			}
		}
	}
	return claims
}

// engineResolver answers DNS queries on every node's loopback.
var engineResolver = netip.MustParseAddr("127.0.0.11")

// hostAddress returns where this node has a hostPort of a node, if it does. A hostIP must be one of that node's.
func (s *site) hostAddress(node string, port corev1.ContainerPort) (netip.Addr, bool) {
	address, known := s.nodes[node]
	if hostports.Narrowed(port) {
		asked, _ := netip.ParseAddr(port.HostIP)
		if asked != address {
			return asked, node == s.Name && asked.Is4() && asked.IsLoopback() && asked != engineResolver
		}
	}
	return address, known && s.mayLend(address, port.HostPort)
}

// mayLend keeps a user's choice of address from capturing what is meant for a pod, a ClusterIP,
// an Ingress, another node's NodePort or the control plane.
func (s *site) mayLend(address netip.Addr, port int32) bool {
	if at := netip.AddrPortFrom(address, uint16(port)); at == s.Server.API || at == s.Server.RPC {
		return false
	}
	if s.Address.Contains(address) || s.distant[address] {
		nodePort := port >= network.FirstNodePort && port <= network.LastNodePort
		return !network.IsIngressPort(port) && (address == s.Address.Addr() || !nodePort && slices.Contains(slices.Collect(maps.Values(s.nodes)), address))
	}
	return hosts.Routable(address)
}
