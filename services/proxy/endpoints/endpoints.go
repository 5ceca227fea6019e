// Package endpoints reads where a Service's traffic may go, so that rules, DNS and Ingresses agree on it.
package endpoints

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

var byService = cache.NewIndex(cache.EndpointSlices, func(slice *discoveryv1.EndpointSlice) []string {
	return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}
})

// Endpoint is one address of a Service that answers.
type Endpoint struct {
	Address netip.Addr
	// Hostname is empty unless the pod has one within the Service.
	Hostname string
	// Node and Zone are empty if the slice does not say.
	Node, Zone string
	// Leaving says that it is not ready, only because it is terminating.
	Leaving bool
	// Slice is where the endpoint is listed. One that is moving may be in two.
	Slice *discoveryv1.EndpointSlice
}

// Serving returns the IPv4 endpoints of a Service that are ready or leaving.
func Serving(state *cache.State, service *corev1.Service) []Endpoint {
	var serving []Endpoint
	for _, slice := range byService.Lookup(state, service.Namespace+"/"+service.Name) {
		for _, endpoint := range slice.Endpoints {
			is := endpoint.Conditions
			ready := ptr.Deref(is.Ready, true)
			if leaving := ptr.Deref(is.Serving, true) && ptr.Deref(is.Terminating, false); len(endpoint.Addresses) == 0 || !ready && !leaving {
				continue
			}
			// The API gives no meaning to any address after the first.
			if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && address.Is4() && address.IsGlobalUnicast() {
				serving = append(serving, Endpoint{address, ptr.Deref(endpoint.Hostname, ""), ptr.Deref(endpoint.NodeName, ""), ptr.Deref(endpoint.Zone, ""), !ready, slice})
			}
		}
	}
	return serving
}

// Ready returns the IPv4 endpoints of a Service that are ready.
func Ready(state *cache.State, service *corev1.Service) []Endpoint {
	return slices.DeleteFunc(Serving(state, service), func(e Endpoint) bool { return e.Leaving })
}

// Usable returns the endpoints that take new connections to a port: the ready ones or, with none,
// those that are leaving.
func Usable(serving []Endpoint, port corev1.ServicePort) []Endpoint {
	var ready, leaving []Endpoint
	for _, endpoint := range serving {
		switch _, serves := endpoint.Port(port); {
		case !serves:
		case endpoint.Leaving:
			leaving = append(leaving, endpoint)
		default:
			ready = append(ready, endpoint)
		}
	}
	if len(ready) == 0 {
		return leaving
	}
	return ready
}

// Addresses returns where endpoints serve a port, in order and once each.
func Addresses(all []Endpoint, port corev1.ServicePort) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, endpoint := range all {
		if number, ok := endpoint.Port(port); ok {
			addresses = append(addresses, netip.AddrPortFrom(endpoint.Address, number))
		}
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.Compact(addresses)
}

// Port returns the number at which the endpoint serves one of the Service's ports, if it does.
func (e Endpoint) Port(of corev1.ServicePort) (uint16, bool) {
	for _, port := range e.Slice.Ports {
		if ptr.Deref(port.Name, "") == of.Name && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == of.Protocol && port.Port != nil {
			return uint16(*port.Port), true
		}
	}
	return 0, false
}
