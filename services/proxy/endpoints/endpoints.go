// Package endpoints reads where a Service's traffic may go, so that rules and DNS agree on it.
package endpoints

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

var byService = cache.NewIndex(cache.EndpointSlices, func(slice *discoveryv1.EndpointSlice) []string {
	return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}
})

// Endpoint is one ready address of a Service.
type Endpoint struct {
	Address netip.Addr
	// Hostname is empty unless the pod has one within the Service.
	Hostname string
	// Node is empty if the slice does not say.
	Node string
	// Slice is where the endpoint is listed. One that is moving may be in two.
	Slice *discoveryv1.EndpointSlice
}

// Ready returns the IPv4 endpoints of a Service that take new connections.
func Ready(state *cache.State, service *corev1.Service) []Endpoint {
	var ready []Endpoint
	for _, slice := range byService.Lookup(state, service.Namespace+"/"+service.Name) {
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
				continue
			}
			// The API gives no meaning to any address after the first.
			if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && address.Is4() && address.IsGlobalUnicast() {
				ready = append(ready, Endpoint{address, ptr.Deref(endpoint.Hostname, ""), ptr.Deref(endpoint.NodeName, ""), slice})
			}
		}
	}
	return ready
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
