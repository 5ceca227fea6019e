package servicespec

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/network"
)

// The start of each range is given out last, so that manifests can safely name values in it.
const (
	staticAddresses = 256
	staticNodePorts = 86
)

func addressClaim(address string) string { return "clusterip/" + address }
func portClaim(port int32) string        { return fmt.Sprintf("nodeport/%d", port) }

// Claims names the address and the node ports that a Service holds, each once.
func Claims(s *corev1.Service) []string {
	var claims []string
	if s.Spec.ClusterIP != "" && !isHeadless(&s.Spec) {
		claims = append(claims, addressClaim(s.Spec.ClusterIP))
	}
	if mayHaveNodePorts(&s.Spec) {
		for _, port := range sets.List(nodePorts(&s.Spec).Insert(s.Spec.HealthCheckNodePort).Delete(0)) {
			claims = append(claims, portClaim(port))
		}
	}
	return claims
}

// Allocate gives a valid Service the address and node ports that it lacks, and refuses those that
// it cannot have. taken reports whether another Service holds a claim.
func Allocate(at check.Field, s *corev1.Service, taken func(claim string) bool) {
	at = at.Child("spec")
	if hasClusterIP(&s.Spec) && !isHeadless(&s.Spec) {
		allocateAddress(at.Child("clusterIPs"), s, taken)
	}
	if mayHaveNodePorts(&s.Spec) {
		allocateNodePorts(at, &s.Spec, taken)
	}
}

func allocateAddress(at check.Field, s *corev1.Service, taken func(string) bool) {
	first := binary.BigEndian.Uint32(network.Services.Addr().AsSlice())
	size := 1 << (32 - network.Services.Bits())
	nth := func(n int) netip.Addr {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+uint32(n))))
	}
	reserved := []netip.Addr{nth(0), nth(size - 1), network.DNS, network.API}
	free := func(address netip.Addr) bool {
		return !slices.Contains(reserved, address) && !taken(addressClaim(address.String()))
	}
	if s.Spec.ClusterIP == "" {
		n, found := pick(size, staticAddresses, func(n int) bool { return free(nth(n)) })
		if !found {
			at.Required(fmt.Sprintf("every address of %s is in use; delete a Service first", network.Services))
			return
		}
		s.Spec.ClusterIP, s.Spec.ClusterIPs = nth(n).String(), []string{nth(n).String()}
		return
	}
	switch address, _ := netip.ParseAddr(s.Spec.ClusterIP); {
	case address == network.API && s.Namespace == metav1.NamespaceDefault && s.Name == "kubernetes":
	case !network.Services.Contains(address):
		at.Invalid(s.Spec.ClusterIPs, fmt.Sprintf("must be in %s", network.Services))
	case !free(address):
		at.Invalid(s.Spec.ClusterIPs, "provided IP is already allocated")
	}
}

func allocateNodePorts(at check.Field, spec *corev1.ServiceSpec, taken func(string) bool) {
	own := nodePorts(spec).Insert(spec.HealthCheckNodePort)
	settle := func(at check.Field, port *int32) {
		switch {
		case *port == 0:
			n, found := pick(network.LastNodePort-network.FirstNodePort+1, staticNodePorts, func(n int) bool {
				candidate := int32(network.FirstNodePort + n)
				return !own.Has(candidate) && !taken(portClaim(candidate))
			})
			if !found {
				at.Required("every node port is in use; delete a Service first")
				return
			}
			*port = int32(network.FirstNodePort + n)
			own.Insert(*port)
		case *port < network.FirstNodePort || *port > network.LastNodePort:
			at.Invalid(*port, fmt.Sprintf("provided port is not in the valid range. The range of valid ports is %d-%d", network.FirstNodePort, network.LastNodePort))
		case taken(portClaim(*port)):
			at.Invalid(*port, "provided port is already allocated")
		}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.NodePort == 0 && !needsNodePorts(spec) {
			continue
		}
		if port.NodePort == 0 {
			port.NodePort = sharedNodePort(spec.Ports, *port)
		}
		settle(at.Child("ports").Index(i).Child("nodePort"), &port.NodePort)
	}
	if needsHealthCheck(spec) {
		if nodePorts(spec).Has(spec.HealthCheckNodePort) {
			at.Child("healthCheckNodePort").Invalid(spec.HealthCheckNodePort, "provided port is already allocated")
		}
		settle(at.Child("healthCheckNodePort"), &spec.HealthCheckNodePort)
	}
}

// sharedNodePort returns the node port that the same port number has for another protocol, or 0.
func sharedNodePort(ports []corev1.ServicePort, port corev1.ServicePort) int32 {
	for _, twin := range ports {
		if twin.Port == port.Port && twin.NodePort != 0 && !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool {
			return p.NodePort == twin.NodePort && p.Protocol == port.Protocol
		}) {
			return twin.NodePort
		}
	}
	return 0
}

// pick finds a free number below size, and below static only if there is no other. It starts at
// random, so that concurrent writers seldom want the same one.
func pick(size, static int, free func(int) bool) (int, bool) {
	dynamic := size - static
	start := rand.IntN(dynamic)
	for i := range dynamic {
		if n := static + (start+i)%dynamic; free(n) {
			return n, true
		}
	}
	for n := range static {
		if free(n) {
			return n, true
		}
	}
	return 0, false
}
