// Package reach connects the gateway to pods and Services. It finds where they are in the replica,
// and a node's agent makes the connection, because the gateway has no route to a pod.
package reach

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/streams"
)

// attempts is how many of a Service's endpoints are tried. One may have died a moment ago.
const attempts = 3

// Dialer is safe for concurrent use.
type Dialer struct {
	Replica *replica.Replica
	Agents  *streams.Hub
}

// Route is where a port leads: to some endpoints, or else to a host outside the cluster.
type Route struct {
	Endpoints []Endpoint
	External  string
}

// Endpoint is a pod's port. Node is empty if it is not known.
type Endpoint struct {
	Address netip.AddrPort
	Node    string
}

// NoRouteError says why a Service's port leads nowhere.
type NoRouteError struct {
	// Reason is the one that an APIService's Available condition gives.
	Reason, Message string
}

func (e *NoRouteError) Error() string { return e.Message }

func noRoute(reason, format string, arguments ...any) error {
	return &NoRouteError{reason, fmt.Sprintf(format, arguments...)}
}

// Dial connects to a port of a Service.
func (d *Dialer) Dial(ctx context.Context, namespace, name string, port int32) (net.Conn, error) {
	route, err := d.Resolve(ctx, namespace, name, port)
	if err != nil {
		return nil, err
	}
	return d.follow(ctx, route)
}

// Resolve returns the route to a port of a Service.
func (d *Dialer) Resolve(ctx context.Context, namespace, name string, port int32) (Route, error) {
	service, err := replica.Find[*corev1.Service](ctx, d.Replica, kinds.Service, namespace, name)
	switch number := strconv.Itoa(int(port)); {
	case err != nil:
		return Route{}, err
	case service == nil:
		return Route{}, noRoute("ServiceNotFound", "service %q not found in namespace %q", name, namespace)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return Route{External: net.JoinHostPort(service.Spec.ExternalName, number)}, nil
	default:
		return d.endpointsOf(ctx, service, number)
	}
}

// endpointsOf returns the ready endpoints of a port, which is given by name or by number.
func (d *Dialer) endpointsOf(ctx context.Context, service *corev1.Service, port string) (route Route, err error) {
	chosen := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Protocol == corev1.ProtocolTCP && (p.Name == port || strconv.Itoa(int(p.Port)) == port)
	})
	if chosen < 0 {
		return route, noRoute("ServicePortError", "no service port %q found for service %q in namespace %q", port, service.Name, service.Namespace)
	}
	all, err := replica.Select[*discoveryv1.EndpointSlice](ctx, d.Replica, replica.Selection{
		Kind: kinds.EndpointSlice, Namespace: service.Namespace, Labels: labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name}),
	})
	if err != nil {
		return route, err
	}
	for _, slice := range all {
		route.Endpoints = append(route.Endpoints, readyIn(slice, service.Spec.Ports[chosen].Name)...)
	}
	if len(route.Endpoints) > 0 {
		return route, nil
	}
	reason := "MissingEndpoints"
	if len(all) == 0 {
		reason = "EndpointsNotFound"
	}
	return route, noRoute(reason, "no endpoints available for service %q in namespace %q", service.Name, service.Namespace)
}

func readyIn(slice *discoveryv1.EndpointSlice, portName string) (ready []Endpoint) {
	for _, port := range slice.Ports {
		if port.Port == nil || ptr.Deref(port.Name, "") != portName {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				ready = append(ready, Endpoint{netip.AddrPortFrom(address, uint16(*port.Port)), ptr.Deref(endpoint.NodeName, "")})
			}
		}
	}
	return ready
}

func (d *Dialer) follow(ctx context.Context, route Route) (conn net.Conn, err error) {
	if route.External != "" {
		return new(net.Dialer).DialContext(ctx, "tcp", route.External)
	}
	order := rand.Perm(len(route.Endpoints))
	for _, i := range order[:min(len(order), attempts)] {
		conn, err = d.Agents.Dial(ctx, route.Endpoints[i].Node, route.Endpoints[i].Address)
		if err == nil || ctx.Err() != nil || errors.Is(err, streams.ErrNoAgent) {
			break
		}
	}
	return conn, err
}
