package endpoints

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// group is the endpoints that can share a slice, having the same address type and ports.
type group struct {
	addressType discoveryv1.AddressType
	ports       []discoveryv1.EndpointPort
	// members holds the endpoints by their identity.
	members map[string]discoveryv1.Endpoint
}

// groups holds groups by their shape.
type groups map[string]*group

func (g groups) add(ports []discoveryv1.EndpointPort, endpoint discoveryv1.Endpoint) {
	addressType := discoveryv1.AddressTypeIPv4
	if address, err := netip.ParseAddr(endpoint.Addresses[0]); err != nil {
		return
	} else if address.Is6() {
		addressType = discoveryv1.AddressTypeIPv6
	}
	key := shape(addressType, ports)
	if g[key] == nil {
		g[key] = &group{addressType, ports, map[string]discoveryv1.Endpoint{}}
	}
	g[key].members[identity(endpoint)] = endpoint
}

func shape(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	parts := []string{string(addressType)}
	for _, port := range ports {
		parts = append(parts, fmt.Sprintf("%q %d %s %q", ptr.Deref(port.Name, ""), ptr.Deref(port.Port, 0), ptr.Deref(port.Protocol, ""), ptr.Deref(port.AppProtocol, "")))
	}
	return strings.Join(parts, ",")
}

// identity includes the target, because a new pod can have the address of one still listed.
func identity(endpoint discoveryv1.Endpoint) string {
	id := strings.Join(endpoint.Addresses, ",")
	if endpoint.TargetRef != nil {
		id += " " + string(endpoint.TargetRef.UID)
	}
	return id
}

func inKeyOrder[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
