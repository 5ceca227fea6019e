// Package ingress reports on the Ingresses that the proxies serve: their address in the status, and
// whatever keeps a part of one from working in Events.
package ingress

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/ingresses"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "ingress-controller"

// Controller keeps status.loadBalancer of Ingresses.
var Controller = reconcile.Controller{Name: "ingress", Keys: keys, Plan: plan}

var (
	byHost = cache.NewIndex(cache.Ingresses, hostsOf)
	// byReference files an Ingress under each Service and Secret that it names.
	byReference = cache.NewIndex(cache.Ingresses, func(ingress *networkingv1.Ingress) (keys []string) {
		for _, backend := range ingresses.Backends(ingress) {
			keys = append(keys, cache.Services.Ref(ingress.Namespace, ingresses.ServiceName(backend)).String())
		}
		for _, name := range ingresses.Secrets(ingress) {
			keys = append(keys, cache.Secrets.Ref(ingress.Namespace, name).String())
		}
		return keys
	})
)

func hostsOf(ingress *networkingv1.Ingress) []string {
	hosts := ingresses.Hosts(ingress)
	for _, entry := range ingress.Spec.TLS {
		hosts = append(hosts, entry.Hosts...)
	}
	return hosts
}

// rivalsOf returns the Ingresses that share a host with one, which is among them if it exists.
func rivalsOf(s *cache.State, ingress *networkingv1.Ingress) (rivals []*networkingv1.Ingress) {
	for _, host := range hostsOf(ingress) {
		rivals = append(rivals, byHost.Lookup(s, host)...)
	}
	slices.SortFunc(rivals, ingresses.ByAge)
	return slices.Compact(rivals)
}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	var concerned []*networkingv1.Ingress
	switch c.Resource {
	case cache.Ingresses.Resource:
		before, after, _ := cache.Ingresses.Sides(c)
		if before != nil && after != nil && reflect.DeepEqual(before.Spec, after.Spec) && reflect.DeepEqual(before.Annotations, after.Annotations) {
			return []cache.Ref{c.Ref}
		}
		for _, side := range []*networkingv1.Ingress{before, after} {
			if side != nil {
				concerned = append(concerned, rivalsOf(s, side)...)
			}
		}
	case cache.Services.Resource, cache.Secrets.Resource:
		concerned = byReference.Lookup(s, c.String())
	case cache.IngressClasses.Resource:
		concerned = cache.Ingresses.All(s)
	case cache.Nodes.Resource:
		if before, after, _ := cache.Nodes.Sides(c); !slices.Equal(portsOn(before), portsOn(after)) {
			concerned = cache.Ingresses.All(s)
		}
	}
	for _, ingress := range concerned {
		keys = append(keys, cache.RefOf(ingress))
	}
	return keys
}

func portsOn(node *corev1.Node) []hostports.Port {
	if node == nil {
		return nil
	}
	return hostports.OfIngresses([]*corev1.Node{node})
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	ingress, ok := cache.Ingresses.Get(s, key.Namespace, key.Name)
	if !ok || namespace.Terminating(s, key.Namespace) {
		return plan
	}
	classes, next := cache.IngressClasses.All(s), ingress.DeepCopy()
	if ingresses.Served(ingress, classes) {
		ports := ingresses.PortsOf(ingress, cache.Nodes.All(s))
		next.Status.LoadBalancer.Ingress = addressesOf(ports)
		for _, fault := range faultsOf(s, ingress, classes, ports) {
			event := source.Warning(ingress, fault.Reason, "%s", fault.Message)
			if s.Get(event.Ref) == nil && !slices.ContainsFunc(plan.Steps, func(step reconcile.Step) bool { return step.Writes[0].Ref == event.Ref }) {
				plan.Do(event)
			}
		}
	} else {
		next.Status.LoadBalancer.Ingress = slices.DeleteFunc(next.Status.LoadBalancer.Ingress, func(address networkingv1.IngressLoadBalancerIngress) bool {
			return isOurs(s, address)
		})
	}
	if !equality.Semantic.DeepEqual(ingress.Status, next.Status) {
		plan.Do(client.UpdateStatus(next))
	}
	return plan
}
