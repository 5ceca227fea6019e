package ingress

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/ingresses"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/endpoints"
)

// Directory says where requests go. It works out only what is asked for, and forgets that when the
// cache changes, so a change is in effect as soon as the cache has it.
type Directory struct {
	Cache *cache.Cache
	Node  string

	// mu is taken inside the cache's lock.
	mu           sync.Mutex
	table        *ingresses.Table
	pools        map[*ingresses.Route]*pool
	certificates map[cache.Ref]*tls.Certificate
}

// pool is the pods behind a route.
type pool struct {
	service   string
	addresses []netip.AddrPort
	// http2 says that they speak HTTP/2 without TLS.
	http2 bool
	// refusal is set if there are none.
	refusal *page
}

// Notice must hear of every change to the cache.
func (d *Directory) Notice(changes []cache.Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range changes {
		switch d.pools = nil; change.Resource {
		case cache.Ingresses.Resource, cache.IngressClasses.Resource:
			d.table = nil
		case cache.Secrets.Resource:
			delete(d.certificates, change.Ref)
		}
	}
}

func (d *Directory) read(read func(*cache.State)) {
	d.Cache.Read(func(state *cache.State) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.table == nil {
			d.table = ingresses.NewTable(ingresses.ServedIn(state))
		}
		if d.pools == nil {
			d.pools = map[*ingresses.Route]*pool{}
		}
		if d.certificates == nil {
			d.certificates = map[cache.Ref]*tls.Certificate{}
		}
		read(state)
	})
}

// pool returns nil if no Ingress wants a request.
func (d *Directory) pool(host, path string) (p *pool) {
	d.read(func(state *cache.State) {
		route := d.table.Route(host, path)
		if p = d.pools[route]; p == nil && route != nil {
			p = poolOf(state, route)
			d.pools[route] = p
		}
	})
	return p
}

func poolOf(state *cache.State, route *ingresses.Route) *pool {
	ingress := route.Ingress
	refuse := func(format string, args ...any) *pool {
		return &pool{refusal: &page{http.StatusServiceUnavailable, fmt.Sprintf("Ingress %s/%s cannot serve this: %s.", ingress.Namespace, ingress.Name, fmt.Sprintf(format, args...))}}
	}
	service, _ := cache.Services.Get(state, ingress.Namespace, ingresses.ServiceName(route.Backend))
	port, fault := ingresses.PortOf(route.Backend, service)
	if fault != nil {
		return refuse("%s", fault.Message)
	}
	addresses := endpoints.Addresses(endpoints.Usable(endpoints.Serving(state, service), port), port)
	if len(addresses) == 0 {
		return refuse("the Service %q has no ready endpoint", service.Name)
	}
	// The proxy can reach the control plane and the host, and anybody can write an endpoint.
	addresses = slices.DeleteFunc(addresses, func(address netip.AddrPort) bool {
		return !slices.ContainsFunc(endpoints.PodsAt(state, address.Addr()), func(pod *corev1.Pod) bool {
			return pod.Namespace == ingress.Namespace && (!pod.Spec.HostNetwork || !network.IsIngressPort(int32(address.Port())))
		})
	})
	if len(addresses) == 0 {
		return refuse("no endpoint of the Service %q is a pod of its namespace, and an Ingress leads only to those", service.Name)
	}
	protocol := ptr.Deref(port.AppProtocol, "")
	return &pool{service: service.Namespace + "/" + service.Name, addresses: addresses, http2: protocol == "kubernetes.io/h2c" || protocol == "grpc"}
}

// certificate returns nil if no Ingress has one for a host that can be used.
func (d *Directory) certificate(host string) (certificate *tls.Certificate) {
	d.read(func(state *cache.State) {
		ref, named := d.table.Secret(host)
		secret, exists := cache.Secrets.Get(state, ref.Namespace, ref.Name)
		var known bool
		if certificate, known = d.certificates[ref]; known || !named || !exists {
			return
		}
		var fault *ingresses.Fault
		if certificate, fault = ingresses.CertificateIn(ref.Name, secret); fault != nil {
			slog.Warn(fault.Message, "namespace", ref.Namespace)
		}
		d.certificates[ref] = certificate
	})
	return certificate
}

// side returns the address by which NetworkPolicies know this node's requests, if the node has one yet.
func (d *Directory) side() (side netip.Addr) {
	d.Cache.Read(func(state *cache.State) {
		if node, known := cache.Nodes.Get(state, "", d.Node); known {
			if pods, valid := network.NodeRange(node.Spec.PodCIDR); valid {
				side = network.NodeSide(pods)
			}
		}
	})
	return side
}
