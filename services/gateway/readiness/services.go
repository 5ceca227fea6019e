package readiness

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/hostports"
)

func (m *Monitor) assessService(ctx context.Context, service *corev1.Service, workloads []workload) (problems []Problem, err error) {
	subject := Subject{kinds.Service, service.Namespace, service.Name}
	if problems, err = m.assessNodePorts(ctx, service); err != nil {
		return nil, err
	}
	if reason, message := hostPortsClosed(service); reason != "" {
		problems = append(problems, subject.problem(reason, message))
	}
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return problems, nil
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	pods, err := replica.Select[*corev1.Pod](ctx, m.replica, replica.Selection{Kind: kinds.Pod, Namespace: service.Namespace, Labels: selector})
	if err != nil {
		return nil, err
	}
	own, err := replica.Select[*discoveryv1.EndpointSlice](ctx, m.replica, replica.Selection{
		Kind: kinds.EndpointSlice, Namespace: service.Namespace,
		Labels: labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service.Name}),
	})
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !progress.PodReady(pod) })
	idle := slices.ContainsFunc(workloads, func(w workload) bool { return w.Idle && selects(service, w) })
	if len(pods) == 0 && !idle {
		return append(problems, subject.problem("NoEndpoints", fmt.Sprintf("no ready pod has the labels %s", selector))), nil
	}
	if message := endpointsDiffer(service, pods, own); message != "" {
		problems = append(problems, subject.problem("EndpointsBehind", message))
	}
	return problems, nil
}

func hostPortsClosed(service *corev1.Service) (reason, message string) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil {
		return "", ""
	}
	if c := meta.FindStatusCondition(service.Status.Conditions, hostports.Condition); c != nil && c.Status == metav1.ConditionFalse {
		return c.Reason, c.Message
	}
	for _, port := range service.Spec.Ports {
		open := slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress corev1.LoadBalancerIngress) bool {
			return slices.Contains(ingress.Ports, corev1.PortStatus{Port: port.Port, Protocol: port.Protocol})
		})
		if !open {
			return "PortPending", fmt.Sprintf("port %d is not open on the host yet", port.Port)
		}
	}
	return "", ""
}

// endpointsDiffer says how a Service's slices differ from its ready pods and its ports, if they do.
func endpointsDiffer(service *corev1.Service, ready []*corev1.Pod, own []*discoveryv1.EndpointSlice) string {
	wanted, listed := sets.New[string](), sets.New[string]()
	for _, pod := range ready {
		wanted.Insert(pod.Status.PodIP)
	}
	own = slices.DeleteFunc(own, func(slice *discoveryv1.EndpointSlice) bool {
		return len(slice.Endpoints) == 0 || !metav1.IsControlledBy(slice, service)
	})
	for _, slice := range own {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				listed.Insert(endpoint.Addresses...)
			}
		}
	}
	if !listed.IsSuperset(wanted) || listed.Len() > wanted.Len() && !service.Spec.PublishNotReadyAddresses {
		return fmt.Sprintf("its endpoints are not yet its %d ready pods", wanted.Len())
	}
	for _, port := range service.Spec.Ports {
		if len(ready) > 0 && !slices.ContainsFunc(own, func(slice *discoveryv1.EndpointSlice) bool { return carries(slice, port) }) {
			return fmt.Sprintf("no endpoint has the targetPort %s of its port %d", &port.TargetPort, port.Port)
		}
	}
	return ""
}

func carries(slice *discoveryv1.EndpointSlice, port corev1.ServicePort) bool {
	return slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
		return ptr.Deref(p.Name, "") == port.Name && ptr.Deref(p.Protocol, "") == port.Protocol &&
			(port.TargetPort.Type == intstr.String || ptr.Deref(p.Port, 0) == port.TargetPort.IntVal)
	})
}

// AwaitDrain returns once no Ready node's proxy sends new connections to a pod.
func (m *Monitor) AwaitDrain(ctx context.Context, namespace string, pod types.UID) error {
	problems, err := m.until(ctx, m.proxied(func(ctx context.Context) (problems []Problem, err error) {
		all, err := replica.Select[*discoveryv1.EndpointSlice](ctx, m.replica, replica.Selection{Kind: kinds.EndpointSlice, Namespace: namespace})
		for _, slice := range all {
			// A Service that publishes pods that are not ready never drops one, so that counts as drained.
			if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
				return e.TargetRef != nil && e.TargetRef.UID == pod && ptr.Deref(e.Conditions.Ready, true) && !ptr.Deref(e.Conditions.Terminating, false)
			}) {
				problems = append(problems, Problem{Object: kinds.EndpointSlice.Ref(slice.Name)})
			}
		}
		return problems, err
	}))
	if len(problems) > 0 {
		return ctx.Err()
	}
	return err
}
