package kinds

import (
	"cmp"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

// Endpoints lists the addresses behind a Service, for clients that predate EndpointSlice.
var Endpoints = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Endpoints"),
	Plural:           "endpoints",
	ShortNames:       []string{"ep"},
	Namespaced:       true,
	CreateOnUpdate:   true,
	Columns:          columns{nameColumn, text("Endpoints", "The ready addresses, with their ports."), ageColumn},
}, rules[corev1.Endpoints]{
	list: &corev1.EndpointsList{},
	defaults: func(e *corev1.Endpoints) {
		for _, subset := range e.Subsets {
			for i, port := range subset.Ports {
				subset.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
			}
		}
	},
	validate: func(at check.Field, e, _ *corev1.Endpoints) {
		for i, subset := range e.Subsets {
			validateSubset(at.Child("subsets").Index(i), subset)
		}
	},
	warnings: func(_, _ *corev1.Endpoints) []string {
		return []string{"v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"}
	},
	cells: endpointsCells,
})

func validateSubset(at check.Field, subset corev1.EndpointSubset) {
	if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
		at.Required("needs addresses or notReadyAddresses")
	}
	validateEndpointAddresses(at.Child("addresses"), subset.Addresses)
	validateEndpointAddresses(at.Child("notReadyAddresses"), subset.NotReadyAddresses)
	for i, port := range subset.Ports {
		at := at.Child("ports").Index(i)
		if port.Name != "" {
			at.Child("name").DNSLabel(port.Name)
		} else if len(subset.Ports) > 1 {
			at.Child("name").Required("each of several ports needs a name")
		}
		at.Child("port").Port(port.Port)
		at.Child("protocol").Protocol(port.Protocol)
		if port.AppProtocol != nil {
			at.Child("appProtocol").QualifiedName(*port.AppProtocol)
		}
	}
}

func validateEndpointAddresses(at check.Field, addresses []corev1.EndpointAddress) {
	for i, address := range addresses {
		at := at.Index(i)
		at.Child("ip").RoutableIP(address.IP)
		if address.Hostname != "" {
			at.Child("hostname").DNSLabel(address.Hostname)
		}
		if address.NodeName != nil {
			at.Child("nodeName").DNSSubdomain(*address.NodeName)
		}
	}
}

func endpointsCells(e *corev1.Endpoints) []any {
	if len(e.Subsets) == 0 {
		return []any{e.Name, none, age(e)}
	}
	var ready []string
	for _, subset := range e.Subsets {
		if len(subset.Ports) == 0 {
			for _, address := range subset.Addresses {
				ready = append(ready, address.IP)
			}
		}
		for _, port := range subset.Ports {
			for _, address := range subset.Addresses {
				ready = append(ready, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	return []any{e.Name, abridged(ready, ""), age(e)}
}
