package rules

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// offer is one port of a Service, with its endpoints.
type offer struct {
	service  *corev1.Service
	port     corev1.ServicePort
	protocol Protocol
	// near are the endpoints on this node, and all has those first.
	near, all []netip.AddrPort
}

func offersOf(state *cache.State, service *corev1.Service, node Node) (offers []offer) {
	clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil || !network.Services.Contains(clusterIP) || clusterIP == network.DNS {
		return nil
	}
	ready := endpoints.Ready(state, service)
	if clusterIP == network.API {
		// This Service alone may lead into the control plane's network, so only the gateway's own
		// slice says where to.
		ready = slices.DeleteFunc(ready, func(e endpoints.Endpoint) bool { return e.Slice.Name != service.Name })
	}
	here := slices.DeleteFunc(slices.Clone(ready), func(e endpoints.Endpoint) bool { return e.Node != node.Name })
	for _, port := range service.Spec.Ports {
		if protocol, carried := protocols[port.Protocol]; carried {
			near := backendsOf(here, port)
			far := slices.DeleteFunc(backendsOf(ready, port), func(backend netip.AddrPort) bool { return slices.Contains(near, backend) })
			offers = append(offers, offer{service, port, protocol, near, slices.Concat(near, far)})
		}
	}
	return offers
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

// frontends adds to a ruleset. Whatever asks for a frontend first has it, even with no endpoint.
type frontends struct {
	Ruleset
	node Node
	// nodes has the addresses of this node and of its peers, by name.
	nodes map[string]netip.Addr
	taken map[Frontend]bool
}

func (f frontends) add(state *cache.State, residents []resident) {
	var offers, external []offer
	for _, service := range cache.Services.All(state) {
		offers = append(offers, offersOf(state, service, f.node)...)
	}
	for _, o := range offers {
		backends := o.all
		if ptr.Deref(o.service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
			backends = o.near
		}
		f.take(o.at(netip.MustParseAddr(o.service.Spec.ClusterIP), o.port.Port), backends, affinityOf(o.service))
		if o.port.NodePort != 0 {
			f.expose(o.at(f.node.Address.Addr(), o.port.NodePort), o)
		}
		if len(o.service.Spec.ExternalIPs) > 0 {
			external = append(external, o)
		}
	}
	for _, r := range residents {
		f.addHostPorts(r)
	}
	slices.SortStableFunc(external, func(a, b offer) int { return a.service.CreationTimestamp.Compare(b.service.CreationTimestamp.Time) })
	for _, o := range external {
		for _, text := range o.service.Spec.ExternalIPs {
			if address, err := netip.ParseAddr(text); err == nil && f.mayLend(address, o.port.Port) {
				f.expose(o.at(address, o.port.Port), o)
			}
		}
	}
}

func (o offer) at(address netip.Addr, port int32) Frontend {
	return Frontend{netip.AddrPortFrom(address, uint16(port)), o.protocol}
}

// take reports whether the frontend now leads to the backends.
func (f frontends) take(frontend Frontend, backends []netip.AddrPort, affinity time.Duration) bool {
	taken := f.taken[frontend]
	if f.taken[frontend] = true; taken || len(backends) == 0 {
		return false
	}
	if f.Backends[frontend] = backends; affinity > 0 {
		f.Affinity[frontend] = affinity
	}
	return true
}

// expose adds a frontend that clients outside the node may use.
func (f frontends) expose(frontend Frontend, o offer) {
	if f.take(frontend, o.all, affinityOf(o.service)) && o.service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		f.Local[frontend] = len(o.near)
	}
}

// addHostPorts covers the pods of other nodes too, because a pod may not connect to those nodes.
func (f frontends) addHostPorts(r resident) {
	node, known := f.nodes[r.Spec.NodeName]
	for _, port := range hostports.Wanted(r.Pod) {
		if protocol, carried := protocols[port.Protocol]; known && carried && f.mayLend(node, port.HostPort) {
			f.take(Frontend{netip.AddrPortFrom(node, uint16(port.HostPort)), protocol}, []netip.AddrPort{netip.AddrPortFrom(r.address, uint16(port.ContainerPort))}, 0)
		}
	}
}

// mayLend keeps a user's choice of address from capturing what is meant for a pod, a ClusterIP,
// another node's NodePort or the control plane.
func (f frontends) mayLend(address netip.Addr, port int32) bool {
	if f.node.Address.Contains(address) {
		nodePort := port >= network.FirstNodePort && port <= network.LastNodePort
		return address == f.node.Address.Addr() || !nodePort && slices.Contains(slices.Collect(maps.Values(f.nodes)), address)
	}
	return address.Is4() && address.IsGlobalUnicast() && !network.Pods.Contains(address) && !network.Services.Contains(address)
}

func affinityOf(service *corev1.Service) time.Duration {
	if service.Spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return 0
	}
	seconds := corev1.DefaultClientIPServiceAffinitySeconds
	if config := service.Spec.SessionAffinityConfig; config != nil && config.ClientIP != nil {
		seconds = ptr.Deref(config.ClientIP.TimeoutSeconds, seconds)
	}
	return time.Duration(seconds) * time.Second
}
