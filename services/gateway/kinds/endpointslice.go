package kinds

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// EndpointSlice lists some of the addresses behind a Service.
var EndpointSlice = define(Kind{
	GroupVersionKind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
	Plural:           "endpointslices",
	Namespaced:       true,
	Columns: columns{
		nameColumn,
		text("AddressType", "IPv4, IPv6 or FQDN."),
		text("Ports", "The ports that every endpoint serves."),
		text("Endpoints", "The endpoints' addresses."),
		ageColumn,
	},
}, rules[discoveryv1.EndpointSlice]{
	list: &discoveryv1.EndpointSliceList{},
	defaults: func(s *discoveryv1.EndpointSlice) {
		for i, port := range s.Ports {
			s.Ports[i].Name = cmp.Or(port.Name, new(""))
			s.Ports[i].Protocol = cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
		}
	},
	prepare: func(s, _ *discoveryv1.EndpointSlice) {
		for i := range s.Endpoints {
			s.Endpoints[i].DeprecatedTopology = nil // Only the retired v1beta1 could write it.
		}
	},
	validate: validateEndpointSlice,
	changed: func(s, old *discoveryv1.EndpointSlice) bool {
		return !equality.Semantic.DeepEqual(s.Endpoints, old.Endpoints) ||
			!equality.Semantic.DeepEqual(s.Ports, old.Ports) || !maps.Equal(s.Labels, old.Labels)
	},
	cells: endpointSliceCells,
})

const (
	maxSliceEndpoints    = 1000
	maxSlicePorts        = 20000
	maxEndpointAddresses = 100
	maxEndpointHints     = 8
)

func validateEndpointSlice(at check.Field, s, old *discoveryv1.EndpointSlice) {
	check.RequiredOneOf(at.Child("addressType"), &s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	if old != nil {
		at.Child("addressType").Immutable(s.AddressType, old.AddressType)
	}
	if (old == nil || check.Differ(s.Endpoints, old.Endpoints)) && at.Child("endpoints").AtMost(len(s.Endpoints), maxSliceEndpoints) {
		for i, endpoint := range s.Endpoints {
			validateEndpoint(at.Child("endpoints").Index(i), endpoint, s.AddressType)
		}
	}
	if !at.Child("ports").AtMost(len(s.Ports), maxSlicePorts) {
		return
	}
	names := check.Unique[string]{}
	for i, port := range s.Ports {
		at, name := at.Child("ports").Index(i), ptr.Deref(port.Name, "")
		if name != "" {
			at.Child("name").DNSLabel(name)
		}
		names.Add(at.Child("name"), name)
		check.OneOf(at.Child("protocol"), port.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
		if port.AppProtocol != nil {
			at.Child("appProtocol").QualifiedName(*port.AppProtocol)
		}
	}
}

func validateEndpoint(at check.Field, endpoint discoveryv1.Endpoint, kind discoveryv1.AddressType) {
	at.Child("addresses").NotEmpty(len(endpoint.Addresses))
	at.Child("addresses").AtMost(len(endpoint.Addresses), maxEndpointAddresses)
	for i, address := range endpoint.Addresses {
		item := at.Child("addresses").Index(i)
		switch kind {
		case discoveryv1.AddressTypeFQDN:
			item.Add(validation.IsFullyQualifiedDomainName(item.Path(), address)...)
		case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
			if item.IP(address) && strings.Contains(address, ":") != (kind == discoveryv1.AddressTypeIPv6) {
				at.Child("addresses").Invalid(address, "must be an "+string(kind)+" address")
			} else {
				item.RoutableIP(address)
			}
		}
	}
	if endpoint.NodeName != nil {
		at.Child("nodeName").DNSSubdomain(*endpoint.NodeName)
	}
	if endpoint.Hostname != nil {
		at.Child("hostname").DNSLabel(*endpoint.Hostname)
	}
	if endpoint.Hints != nil {
		validateHints(at.Child("hints"), endpoint.Hints)
	}
}

func validateHints(at check.Field, hints *discoveryv1.EndpointHints) {
	if !at.Child("forZones").AtMost(len(hints.ForZones), maxEndpointHints) {
		return
	}
	zones, nodes := check.Unique[string]{}, check.Unique[string]{}
	for i, zone := range hints.ForZones {
		at := at.Child("forZones").Index(i).Child("name")
		zones.Add(at, zone.Name)
		at.LabelValue(zone.Name)
	}
	if !at.Child("forNodes").AtMost(len(hints.ForNodes), maxEndpointHints) {
		return
	}
	for i, node := range hints.ForNodes {
		at := at.Child("forNodes").Index(i).Child("name")
		nodes.Add(at, node.Name)
		at.DNSSubdomain(node.Name)
	}
}

func endpointSliceCells(s *discoveryv1.EndpointSlice) []any {
	var ports, addresses []string
	for _, port := range s.Ports {
		if port.Port == nil {
			ports = append(ports, ptr.Deref(port.Name, "*"))
		} else {
			ports = append(ports, strconv.Itoa(int(*port.Port)))
		}
	}
	for _, endpoint := range s.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return []any{s.Name, string(s.AddressType), abridged(ports, unset), abridged(addresses, unset), age(s)}
}
