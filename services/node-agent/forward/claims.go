// Package forward opens the ports of Services, Ingresses and pods on the host, with a small
// container for each that relays to a node's port. One agent on each engine does this.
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
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/node"
)

// claim is one port of one Service or pod, or of the Ingresses. If it has a Problem, it gets no forwarder.
type claim struct {
	hostports.Port
	forwarder docker.Forwarder
	owner     cache.Object
}

// wish is a port that an object wants on the host.
type wish struct {
	owner cache.Object
	port  hostports.Port
}

func wishesOf(services []*corev1.Service, pods []*corev1.Pod) (wishes []wish) {
	for _, service := range services {
		for _, port := range hostports.OfService(service) {
			wishes = append(wishes, wish{service, port})
		}
	}
	for _, pod := range pods {
		for _, port := range slices.DeleteFunc(hostports.Wanted(pod), hostports.Narrowed) {
			wishes = append(wishes, wish{pod, hostports.Port{Pod: pod.Namespace + "/" + pod.Name, Port: port.HostPort, Protocol: port.Protocol, NodePort: port.HostPort}})
		}
	}
	return wishes
}

// claimsOf settles wishes. Of two that want the same port, the one that has it keeps it, and
// otherwise the older wins.
func claimsOf(wishes []wish, host netip.Addr, open map[docker.Forwarder]bool) []claim {
	shown := host
	if host.IsUnspecified() {
		shown = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	claims := make([]claim, len(wishes))
	for i, w := range wishes {
		w.port.Address = shown.String()
		forwarder := docker.Forwarder{Owner: w.owner.GetUID(), Host: netip.AddrPortFrom(host, uint16(w.port.Port)), Protocol: strings.ToLower(string(w.port.Protocol))}
		if w.port.Ingress != "" {
			forwarder.Owner = allIngresses
		}
		claims[i] = claim{w.port, forwarder, w.owner}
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

// remedy says how to ask for another port.
func (c claim) remedy() string {
	if c.Ingress != "" {
		return "set " + ingressSetting(c.Ingress) + " to another port"
	}
	return "give the " + c.kind() + " another port"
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
	case c.Pod != "" && network.IsIngressPort(c.NodePort):
		return fmt.Sprintf("%s cannot be opened, because the nodes serve Ingresses at that number: %s.", c, c.remedy())
	case holder != "" && c.Ingress != "":
		return fmt.Sprintf("%s is taken by %s: %s.", c, holder, c.remedy())
	case holder != "":
		return fmt.Sprintf("%s is taken by %s: give one of the two another port.", c, holder)
	}
	return ""
}

// relays returns the addresses of the nodes to relay to. For a pod that is its node. Otherwise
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
