// Package loadbalancer turns the agents' reports of the ports they have opened on their hosts
// into the status of LoadBalancer Services, and into Events about node ports.
package loadbalancer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "service-controller"

// Controller keeps status.loadBalancer and the hostports.Condition of Services.
var Controller = reconcile.Controller{Name: "load-balancer", Keys: keys, Plan: plan}

var (
	servicesByUID = cache.NewIndex(cache.Services, func(service *corev1.Service) []string { return []string{string(service.UID)} })
	nodesServing  = cache.NewIndex(cache.Nodes, servicesOn)
)

func servicesOn(node *corev1.Node) (uids []string) {
	if node == nil {
		return nil
	}
	for _, port := range hostports.Of(node) {
		uids = append(uids, string(port.Service))
	}
	return uids
}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Resource == cache.Services.Resource {
		return []cache.Ref{c.Ref}
	}
	before, after, ok := cache.Nodes.Sides(c)
	if !ok || before != nil && after != nil && before.Annotations[hostports.Annotation] == after.Annotations[hostports.Annotation] {
		return nil
	}
	for _, uid := range append(servicesOn(before), servicesOn(after)...) {
		for _, service := range servicesByUID.Lookup(s, uid) {
			keys = append(keys, cache.RefOf(service))
		}
	}
	return keys
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	service, ok := cache.Services.Get(s, key.Namespace, key.Name)
	if !ok {
		return plan
	}
	next := service.DeepCopy()
	var told []client.Write
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil {
		told = report(s, next, now)
	} else if meta.RemoveStatusCondition(&next.Status.Conditions, hostports.Condition) {
		// The condition shows that the addresses were ours, and not another implementation's.
		next.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
	if !equality.Semantic.DeepEqual(service.Status, next.Status) {
		writes := append([]client.Write{client.UpdateStatus(next)}, told...)
		// One change to a Node can open the ports of many Services, each of which has its own apply to thank.
		if len(service.Status.LoadBalancer.Ingress) == 0 {
			for i := range writes {
				writes[i].Cause = s.Stamp(key)
			}
		}
		plan.Do(writes...)
	}
	problems, _ := hostports.NodePortProblems(service, nodesServing.Lookup(s, string(service.UID)))
	if len(problems) > 0 && !namespace.Terminating(s, key.Namespace) {
		if event := source.Warning(service, "PortUnavailable", "%s", strings.Join(problems, " ")); s.Get(event.Ref) == nil {
			plan.Do(event)
		}
	}
	return plan
}

// report sets a Service's status, and returns the Event that goes with a change to it.
func report(s *cache.State, service *corev1.Service, now time.Time) []client.Write {
	addresses, problems := survey(s, service)
	condition := metav1.Condition{Type: hostports.Condition, LastTransitionTime: metav1.NewTime(now)}
	var event client.Write
	switch {
	case len(problems) > 0:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "PortUnavailable", strings.Join(problems, " ")
		event = source.Warning(service, "SyncLoadBalancerFailed", "%s", condition.Message)
	case len(addresses) > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Open"
		condition.Message = fmt.Sprintf("Every port is open on %s.", strings.Join(addresses, ", "))
		event = source.Normal(service, "EnsuredLoadBalancer", "Ensured load balancer")
	default:
		// No agent has caught up with the spec, so there is nothing true to say.
		if meta.RemoveStatusCondition(&service.Status.Conditions, hostports.Condition) {
			service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
		}
		return nil
	}
	meta.SetStatusCondition(&service.Status.Conditions, condition)
	service.Status.LoadBalancer.Ingress = nil
	for _, address := range addresses {
		// Proxy, because the address is the host's: a pod that dials 127.0.0.1 means itself.
		ingress := corev1.LoadBalancerIngress{IP: address, IPMode: new(corev1.LoadBalancerIPModeProxy)}
		for _, port := range service.Spec.Ports {
			ingress.Ports = append(ingress.Ports, corev1.PortStatus{Port: port.Port, Protocol: port.Protocol})
		}
		service.Status.LoadBalancer.Ingress = append(service.Status.LoadBalancer.Ingress, ingress)
	}
	return []client.Write{event}
}

// survey returns the host addresses on which all of a Service's ports are open, and why any port
// is not. Reports about an earlier spec count for nothing.
func survey(s *cache.State, service *corev1.Service) (addresses, problems []string) {
	open := map[string]map[int]bool{}
	for _, node := range nodesServing.Lookup(s, string(service.UID)) {
		for _, reported := range hostports.Of(node) {
			i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return port.Port == reported.Port && port.Protocol == reported.Protocol && port.NodePort == reported.NodePort
			})
			switch {
			case reported.Service != service.UID || i < 0:
			case reported.Problem != "":
				problems = append(problems, reported.Problem)
			case open[reported.Address] == nil:
				open[reported.Address] = map[int]bool{i: true}
			default:
				open[reported.Address][i] = true
			}
		}
	}
	maps.DeleteFunc(open, func(_ string, ports map[int]bool) bool { return len(ports) < len(service.Spec.Ports) })
	slices.Sort(problems)
	return slices.Sorted(maps.Keys(open)), slices.Compact(problems)
}
