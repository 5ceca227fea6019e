// Package forward opens the ports of LoadBalancer Services on the host, with a small container for
// each that relays to the Service's node port. One agent on each engine does this.
package forward

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/node"
)

// claim is one port of one Service. If it has a Problem, it gets no forwarder.
type claim struct {
	hostports.Port
	forwarder docker.Forwarder
	service   *corev1.Service
}

// claimsOf returns every port that a Service wants on the host. Of two that want the same, the one
// that has it keeps it, and otherwise the older wins.
func claimsOf(services []*corev1.Service, host netip.Addr, open map[docker.Forwarder]bool) []claim {
	shown := host
	if host.IsUnspecified() {
		shown = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	var claims []claim
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil {
			continue
		}
		for _, port := range service.Spec.Ports {
			claims = append(claims, claim{
				Port:      hostports.Port{Service: service.UID, Address: shown.String(), Port: port.Port, Protocol: port.Protocol, NodePort: port.NodePort},
				forwarder: docker.Forwarder{Service: service.UID, Host: netip.AddrPortFrom(host, uint16(port.Port)), Protocol: strings.ToLower(string(port.Protocol))},
				service:   service,
			})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return a.service.CreationTimestamp.Compare(b.service.CreationTimestamp.Time) })
	owners := map[string]*corev1.Service{}
	for _, holding := range []bool{true, false} {
		for i := range claims {
			if c := &claims[i]; open[c.forwarder] == holding {
				if c.Problem = c.obstacle(owners[c.name()]); c.Problem == "" {
					owners[c.name()] = c.service
				}
			}
		}
	}
	return claims
}

// name is also that of the file which lists the forwarder's targets.
func (c claim) name() string { return fmt.Sprintf("%s-%d", c.forwarder.Protocol, c.Port.Port) }

func (c claim) String() string {
	return fmt.Sprintf("%s port %d on %s", c.Protocol, c.Port.Port, c.forwarder.Host.Addr())
}

func (c claim) obstacle(owner *corev1.Service) string {
	switch {
	case c.Protocol == corev1.ProtocolSCTP:
		return fmt.Sprintf("%s cannot be opened: use TCP or UDP.", c)
	case c.NodePort == 0:
		return fmt.Sprintf("%s needs a node port to relay to: remove allocateLoadBalancerNodePorts from the Service.", c)
	case len(c.service.Spec.LoadBalancerSourceRanges) > 0 && !c.forwarder.Host.Addr().IsLoopback():
		return fmt.Sprintf("%s stays closed, because loadBalancerSourceRanges cannot be enforced: remove it from the Service.", c)
	case owner != nil:
		return fmt.Sprintf("%s is taken by Service %s/%s: give one of the two another port.", c, owner.Namespace, owner.Name)
	}
	return ""
}

// relays returns the addresses of the nodes to relay to: the agent's own, and then the other ready ones.
func relays(s *cache.State, own netip.Addr) []netip.Addr {
	addresses := []netip.Addr{own}
	for _, n := range cache.Nodes.All(s) {
		for _, listed := range n.Status.Addresses {
			if address, err := netip.ParseAddr(listed.Address); err == nil && listed.Type == corev1.NodeInternalIP && address != own && node.Ready(n) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// reports returns the claims in an order that changes only when they do.
func reports(claims []claim) []hostports.Port {
	ports := make([]hostports.Port, len(claims))
	for i, c := range claims {
		ports[i] = c.Port
	}
	slices.SortFunc(ports, func(a, b hostports.Port) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Service, b.Service))
	})
	return ports
}
