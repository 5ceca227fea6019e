package clusterdns

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

const (
	// ttl is how many seconds a client may keep an answer, or the lack of one.
	ttl         = 5
	clusterZone = network.Domain + "."
	// schemaVersion is that of Kubernetes' specification of DNS records.
	schemaVersion = "1.1.0"
)

var (
	servicesByAddress = cache.NewIndex(cache.Services, func(service *corev1.Service) []string { return []string{service.Spec.ClusterIP} })
	slicesByAddress   = cache.NewIndex(cache.EndpointSlices, func(slice *discoveryv1.EndpointSlice) (keys []string) {
		for _, endpoint := range slice.Endpoints {
			keys = append(keys, endpoint.Addresses...)
		}
		return keys
	})
)

// entry is what the cluster knows about one name.
type entry struct {
	// zone is the cluster's zone that the name is in, or empty if it is in none.
	zone string
	// exists is also true of a name that has no records itself, but names below it.
	exists bool
	// records are of every type, and have no owner name yet.
	records []dns.RR
}

// lookup takes a fully qualified name in lower case.
func lookup(state *cache.State, name string) entry {
	if address, ok := reverseAddress(name); ok {
		return reverseEntry(state, address)
	}
	if !dns.IsSubDomain(clusterZone, name) {
		return entry{}
	}
	labels := dns.SplitDomainName(name)
	labels = labels[:len(labels)-dns.CountLabel(clusterZone)]
	slices.Reverse(labels)
	e := entry{zone: clusterZone}
	switch {
	case len(labels) == 0:
		e.records = []dns.RR{authority(clusterZone)}
	case len(labels) == 1 && labels[0] == "dns-version":
		e.records = []dns.RR{&dns.TXT{Hdr: header(dns.TypeTXT), Txt: []string{schemaVersion}}}
	case labels[0] == "pod" && len(labels) <= 2, labels[0] == "svc" && len(labels) == 1:
		e.exists = true
	case labels[0] == "pod" && len(labels) == 3:
		if address, err := netip.ParseAddr(strings.ReplaceAll(labels[2], "-", ".")); err == nil && address.Is4() {
			e.records = []dns.RR{addressRecord(address)}
		}
	case labels[0] == "svc" && len(labels) == 2:
		e.exists = len(cache.Services.In(state, labels[1])) > 0
	case labels[0] == "svc":
		if service, ok := cache.Services.Get(state, labels[1], labels[2]); ok {
			e.records, e.exists = serviceRecords(state, service, labels[3:])
		}
	}
	e.exists = e.exists || len(e.records) > 0
	return e
}

// serviceRecords returns the records of a Service's name, or of a name below it whose further
// labels are given from the right.
func serviceRecords(state *cache.State, service *corev1.Service, below []string) (records []dns.RR, exists bool) {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		if len(below) > 0 {
			return nil, false
		}
		return []dns.RR{&dns.CNAME{Hdr: header(dns.TypeCNAME), Target: dns.Fqdn(service.Spec.ExternalName)}}, true
	}
	clusterIP, _ := netip.ParseAddr(service.Spec.ClusterIP)
	var ready []endpoints.Endpoint
	if !clusterIP.Is4() || len(below) == 1 {
		ready = endpoints.Ready(state, service)
	}
	if clusterIP.Is4() && len(below) == 0 {
		records = append(records, addressRecord(clusterIP))
	}
	for _, endpoint := range ready {
		if len(below) == 0 || len(below) == 1 && below[0] == hostOf(endpoint) {
			records = append(records, addressRecord(endpoint.Address))
		}
	}
	for _, port := range service.Spec.Ports {
		labels := []string{"_" + strings.ToLower(string(port.Protocol)), "_" + port.Name}
		switch {
		case len(below) == 1:
			exists = exists || below[0] == labels[0] && port.Name != ""
		case len(below) > 0 && (port.Name == "" || !slices.Equal(below, labels)):
		case clusterIP.Is4():
			records = append(records, portRecord(nameOf(service), uint16(port.Port)))
		default:
			for _, endpoint := range ready {
				if number, ok := endpoint.Port(port); ok {
					records = append(records, portRecord(hostOf(endpoint)+"."+nameOf(service), number))
				}
			}
		}
	}
	return dns.Dedup(records, nil), exists
}

func reverseAddress(name string) (netip.Addr, bool) {
	reversed, ok := strings.CutSuffix(name, ".in-addr.arpa.")
	octets := strings.Split(reversed, ".")
	slices.Reverse(octets)
	address, err := netip.ParseAddr(strings.Join(octets, "."))
	return address, ok && err == nil && (network.Services.Contains(address) || network.Pods.Contains(address))
}

func reverseEntry(state *cache.State, address netip.Addr) entry {
	var records []dns.RR
	point := func(name string) { records = append(records, &dns.PTR{Hdr: header(dns.TypePTR), Ptr: name}) }
	for _, service := range servicesByAddress.Lookup(state, address.String()) {
		point(nameOf(service))
	}
	for _, slice := range slicesByAddress.Lookup(state, address.String()) {
		service, ok := cache.Services.Get(state, slice.Namespace, slice.Labels[discoveryv1.LabelServiceName])
		if !ok {
			continue
		}
		for _, endpoint := range endpoints.Ready(state, service) {
			if endpoint.Address == address && (endpoint.Hostname != "" || service.Spec.ClusterIP == corev1.ClusterIPNone) {
				point(hostOf(endpoint) + "." + nameOf(service))
			}
		}
	}
	// Both ranges are /16, so a zone is the last two octets of the name.
	name, _ := dns.ReverseAddr(address.String())
	return entry{zone: strings.SplitN(name, ".", 3)[2], exists: len(records) > 0, records: dns.Dedup(records, nil)}
}

func nameOf(service *corev1.Service) string {
	return service.Name + "." + service.Namespace + ".svc." + clusterZone
}

func hostOf(endpoint endpoints.Endpoint) string {
	return cmp.Or(endpoint.Hostname, strings.ReplaceAll(endpoint.Address.String(), ".", "-"))
}

func header(kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: ".", Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

func addressRecord(address netip.Addr) dns.RR {
	return &dns.A{Hdr: header(dns.TypeA), A: address.AsSlice()}
}

func portRecord(target string, port uint16) dns.RR {
	return &dns.SRV{Hdr: header(dns.TypeSRV), Weight: 100, Port: port, Target: target}
}

// authority is a zone's SOA record, which tells clients how long to remember that a name is absent.
func authority(zone string) dns.RR {
	soa := &dns.SOA{
		Hdr: header(dns.TypeSOA), Ns: "ns.dns." + clusterZone, Mbox: "hostmaster." + clusterZone,
		Serial: 1, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: ttl,
	}
	soa.Hdr.Name = zone
	return soa
}
