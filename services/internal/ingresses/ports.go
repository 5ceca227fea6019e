package ingresses

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/internal/hostports"
)

// PortsOf returns the state of the ports on the hosts that an Ingress needs.
func PortsOf(ingress *networkingv1.Ingress, nodes []*corev1.Node) []hostports.Port {
	return slices.DeleteFunc(hostports.OfIngresses(nodes), func(port hostports.Port) bool { return port.Ingress == "https" && len(ingress.Spec.TLS) == 0 })
}

// URLs returns where to visit each host of an Ingress: at the first of its paths, and over HTTPS if it has a certificate.
func URLs(ingress *networkingv1.Ingress, ports []hostports.Port) (urls []string) {
	for _, host := range Hosts(ingress) {
		scheme, standard := "http", ":80"
		if slices.ContainsFunc(ingress.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
			return slices.ContainsFunc(HostsOf(ingress, entry), func(covered string) bool { return slices.Contains(patterns(host), covered) })
		}) {
			scheme, standard = "https", ":443"
		}
		for _, port := range ports {
			if port.Ingress != scheme || port.Problem != "" {
				continue
			}
			name := host
			if address, err := netip.ParseAddr(port.Address); host == "" && err == nil {
				name = address.String()
			}
			at := url.URL{Scheme: scheme, Host: strings.TrimSuffix(net.JoinHostPort(name, strconv.Itoa(int(port.Port))), standard), Path: firstPath(ingress, host)}
			urls = append(urls, at.String())
		}
	}
	return slices.Compact(urls)
}

func firstPath(ingress *networkingv1.Ingress, host string) string {
	for _, rule := range ingress.Spec.Rules {
		if paths := pathsOf(rule); rule.Host == host && len(paths) > 0 && paths[0].Path != "" {
			return paths[0].Path
		}
	}
	return "/"
}
