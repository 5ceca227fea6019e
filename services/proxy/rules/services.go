package rules

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// claim asks that a frontend lead to a target. The lowest rank wins, and then the oldest.
type claim struct {
	frontend Frontend
	target   target
	rank     rank
	since    time.Time
	owner    cache.Ref
}

type rank int

const (
	allotted rank = iota
	hostPort
	externalIP
)

// target is one frontend's part of a Ruleset.
type target struct {
	backends []netip.AddrPort
	// local says that clients from outside the node get only the first near backends.
	local    bool
	near     int
	affinity time.Duration
}

func (t target) equal(other target) bool {
	return slices.Equal(t.backends, other.backends) &&
		(len(t.backends) == 0 || t.local == other.local && t.near == other.near && t.affinity == other.affinity)
}

// claimsOf takes a Service, which may not exist, or allPods.
func (s *site) claimsOf(state *cache.State, owner cache.Ref) (claims []claim) {
	if owner == allPods {
		return s.hostPorts(state)
	}
	service, exists := cache.Services.Get(state, owner.Namespace, owner.Name)
	if !exists {
		return nil
	}
	clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil || !network.Services.Contains(clusterIP) || clusterIP == network.DNS {
		return nil
	}
	serving := endpoints.Serving(state, service)
	if clusterIP == network.API {
		// This Service alone may lead into the control plane's network, so only the gateway's own
		// slice says where to.
		serving = slices.DeleteFunc(serving, func(e endpoints.Endpoint) bool { return e.Slice.Name != service.Name })
	}
	for _, port := range service.Spec.Ports {
		protocol, carried := protocols[port.Protocol]
		if !carried {
			continue
		}
		ask := func(address netip.Addr, number int32, to target, r rank) {
			to.affinity = affinityOf(service)
			claims = append(claims, claim{frontend: Frontend{netip.AddrPortFrom(address, uint16(number)), protocol}, target: to, rank: r, since: service.CreationTimestamp.Time})
		}
		internal, external := s.targetsOf(service, port, serving)
		if clusterIP == network.API && s.Server.API.IsValid() {
			// The slice names an address on the server's Docker network.
			internal = target{backends: []netip.AddrPort{s.Server.API}}
		}
		ask(clusterIP, port.Port, internal, allotted)
		if port.NodePort != 0 {
			ask(s.Address.Addr(), port.NodePort, external, allotted)
		}
		for _, text := range service.Spec.ExternalIPs {
			if address, err := netip.ParseAddr(text); err == nil && s.mayLend(address, port.Port) {
				ask(address, port.Port, external, externalIP)
			}
		}
	}
	return claims
}

// targetsOf returns where a port leads at the ClusterIP, and at any other address.
func (s *site) targetsOf(service *corev1.Service, port corev1.ServicePort, serving []endpoints.Endpoint) (internal, external target) {
	usable := endpoints.Usable(serving, port)
	internal.backends = s.backendsOf(s.preferred(service, usable), port)
	external = internal
	if ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		internal.backends = s.backendsOf(endpoints.Usable(s.here(serving), port), port)
	}
	if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		external = target{backends: s.backendsOf(usable, port), local: true, near: len(s.backendsOf(s.here(usable), port))}
	}
	return internal, external
}

// preferred narrows endpoints to the closest, as far as trafficDistribution asks and there are any.
func (s *site) preferred(service *corev1.Service, all []endpoints.Endpoint) []endpoints.Endpoint {
	distribution := ptr.Deref(service.Spec.TrafficDistribution, "")
	if distribution == "" {
		return all
	}
	if here := s.here(all); len(here) > 0 && distribution == corev1.ServiceTrafficDistributionPreferSameNode {
		return here
	}
	if zoned := slices.DeleteFunc(slices.Clone(all), func(e endpoints.Endpoint) bool { return e.Zone != s.zone }); len(zoned) > 0 && s.zone != "" {
		return zoned
	}
	return all
}

func (s *site) here(all []endpoints.Endpoint) []endpoints.Endpoint {
	return slices.DeleteFunc(slices.Clone(all), func(e endpoints.Endpoint) bool { return e.Node != s.Name })
}

// backendsOf puts those on this node first.
func (s *site) backendsOf(usable []endpoints.Endpoint, port corev1.ServicePort) []netip.AddrPort {
	near := endpoints.Addresses(s.here(usable), port)
	return append(near, slices.DeleteFunc(endpoints.Addresses(usable, port), func(backend netip.AddrPort) bool { return slices.Contains(near, backend) })...)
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
