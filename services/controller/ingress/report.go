package ingress

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/ingresses"
)

// addressesOf returns each host's address with the ports that are open there.
func addressesOf(ports []hostports.Port) (addresses []networkingv1.IngressLoadBalancerIngress) {
	slices.SortStableFunc(ports, func(a, b hostports.Port) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Ingress, b.Ingress))
	})
	for _, port := range ports {
		if port.Problem != "" {
			continue
		}
		if len(addresses) == 0 || addresses[len(addresses)-1].IP != port.Address {
			addresses = append(addresses, networkingv1.IngressLoadBalancerIngress{IP: port.Address})
		}
		last := &addresses[len(addresses)-1]
		last.Ports = append(last.Ports, networkingv1.IngressPortStatus{Port: port.Port, Protocol: port.Protocol})
	}
	return addresses
}

// isOurs tells the address that an Ingress had, before it moved to another class, from that class's own.
func isOurs(s *cache.State, address networkingv1.IngressLoadBalancerIngress) bool {
	return slices.ContainsFunc(hostports.OfIngresses(cache.Nodes.All(s)), func(port hostports.Port) bool {
		return port.Problem == "" && port.Address == address.IP &&
			slices.Contains(address.Ports, networkingv1.IngressPortStatus{Port: port.Port, Protocol: port.Protocol})
	})
}

// faultsOf cannot judge a certificate, because controllers see only the metadata of Secrets.
func faultsOf(s *cache.State, ingress *networkingv1.Ingress, classes []*networkingv1.IngressClass, ports []hostports.Port) (faults []ingresses.Fault) {
	for _, port := range ports {
		if port.Problem != "" {
			faults = append(faults, ingresses.Fault{Reason: "PortUnavailable", Message: port.Problem})
		}
	}
	for _, backend := range ingresses.Backends(ingress) {
		service, _ := cache.Services.Get(s, ingress.Namespace, ingresses.ServiceName(backend))
		if _, fault := ingresses.PortOf(backend, service); fault != nil {
			faults = append(faults, *fault)
		}
	}
	for _, name := range ingresses.Secrets(ingress) {
		if s.Get(cache.Secrets.Ref(ingress.Namespace, name)) == nil {
			faults = append(faults, *ingresses.MissingSecret(name))
		}
	}
	rivals := slices.DeleteFunc(rivalsOf(s, ingress), func(rival *networkingv1.Ingress) bool { return !ingresses.Served(rival, classes) })
	return append(faults, ingresses.NewTable(rivals).Conflicts[cache.RefOf(ingress)]...)
}
