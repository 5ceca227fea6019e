// Package forward opens the ports of LoadBalancer Services and pods' hostPorts on the host, with a
// small container for each that relays to a node's port. One agent on each engine does this.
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

// claim is one port of one Service or pod. If it has a Problem, it gets no forwarder.
type claim struct {
	hostports.Port
	forwarder docker.Forwarder
	owner     cache.Object
}

// claimsOf returns every port that a Service or a pod wants on the host. Of two that want the same,
// the one that has it keeps it, and otherwise the older wins.
func claimsOf(services []*corev1.Service, pods []*corev1.Pod, host netip.Addr, open map[docker.Forwarder]bool) []claim {
	shown := host
	if host.IsUnspecified() {
		shown = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	var claims []claim
	add := func(owner cache.Object, port hostports.Port) {
		port.Address = shown.String()
		forwarder := docker.Forwarder{Owner: owner.GetUID(), Host: netip.AddrPortFrom(host, uint16(port.Port)), Protocol: strings.ToLower(string(port.Protocol))}
		claims = append(claims, claim{port, forwarder, owner})
	}
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil {
			continue
		}
		for _, port := range service.Spec.Ports {
			add(service, hostports.Port{Service: service.UID, Port: port.Port, Protocol: port.Protocol, NodePort: port.NodePort})
		}
	}
	for _, pod := range pods {
		for _, port := range hostports.Wanted(pod) {
			add(pod, hostports.Port{Pod: pod.Namespace + "/" + pod.Name, Port: port.HostPort, Protocol: port.Protocol, NodePort: port.HostPort})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return a.owner.GetCreationTimestamp().Time.Compare(b.owner.GetCreationTimestamp().Time)
	})
	owners := map[string]string{}
	for _, holding := range []bool{true, false} {
		for i := range claims {
			if c := &claims[i]; open[c.forwarder] == holding {
				if c.Problem = c.obstacle(owners[c.name()]); c.Problem == "" {
					owners[c.name()] = c.holder()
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

// holder reads like "Service shop/web".
func (c claim) holder() string {
	return fmt.Sprintf("%s %s/%s", c.kind(), c.owner.GetNamespace(), c.owner.GetName())
}

func (c claim) kind() string {
	_, kind := cache.TypeOf(c.owner)
	return kind
}

func (c claim) obstacle(holder string) string {
	service, isService := c.owner.(*corev1.Service)
	switch {
	case c.Protocol == corev1.ProtocolSCTP:
		return fmt.Sprintf("%s cannot be opened: use TCP or UDP.", c)
	case c.NodePort == 0:
		return fmt.Sprintf("%s needs a node port to relay to: remove allocateLoadBalancerNodePorts from the Service.", c)
	case isService && len(service.Spec.LoadBalancerSourceRanges) > 0 && !c.forwarder.Host.Addr().IsLoopback():
		return fmt.Sprintf("%s stays closed, because loadBalancerSourceRanges cannot be enforced: remove it from the Service.", c)
	case holder != "":
		return fmt.Sprintf("%s is taken by %s: give one of the two another port.", c, holder)
	}
	return ""
}

// relays returns the addresses of the nodes to relay to. For a pod that is its node. For a Service
// it is the agent's own, and then the other ready ones.
func (c claim) relays(nodes []*corev1.Node, own netip.Addr) (addresses []netip.Addr) {
	pod, isPod := c.owner.(*corev1.Pod)
	if !isPod {
		addresses = append(addresses, own)
	}
	for _, n := range nodes {
		for _, listed := range n.Status.Addresses {
			address, err := netip.ParseAddr(listed.Address)
			if err == nil && listed.Type == corev1.NodeInternalIP && (isPod && n.Name == pod.Spec.NodeName || !isPod && address != own && node.Ready(n)) {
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
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Pod, b.Pod))
	})
	return ports
}
