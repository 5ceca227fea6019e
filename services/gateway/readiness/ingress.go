package readiness

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/ingresses"
)

// entrance is what all Ingresses depend on.
type entrance struct {
	classes []*networkingv1.IngressClass
	nodes   []*corev1.Node
}

func (m *Monitor) entrance(ctx context.Context) (e entrance, err error) {
	if e.classes, err = replica.Select[*networkingv1.IngressClass](ctx, m.replica, replica.Selection{Kind: kinds.IngressClass}); err == nil {
		e.nodes, err = replica.Select[*corev1.Node](ctx, m.replica, replica.Selection{Kind: kinds.Node})
	}
	return e, err
}

// assessIngress returns why an Ingress is not live, and the Services that it leads to, which the
// caller must assess too. It has nothing to say of one that another controller serves.
func (m *Monitor) assessIngress(ctx context.Context, ingress *networkingv1.Ingress) (problems []Problem, services []*corev1.Service, err error) {
	e, err := m.entrance(ctx)
	if err != nil || !ingresses.Served(ingress, e.classes) {
		return nil, nil, err
	}
	note := func(fault *ingresses.Fault) {
		if fault == nil {
			return
		}
		if problem := (Subject{kinds.Ingress, ingress.Namespace, ingress.Name}).problem(fault.Reason, fault.Message); !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	all, err := replica.Select[*networkingv1.Ingress](ctx, m.replica, replica.Selection{Kind: kinds.Ingress})
	if err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, func(other *networkingv1.Ingress) bool { return !ingresses.Served(other, e.classes) })
	ports := slices.DeleteFunc(ingresses.PortsOf(ingress, e.nodes), func(port hostports.Port) bool {
		return !slices.ContainsFunc(all, func(other *networkingv1.Ingress) bool { return other.UID == port.Oldest })
	})
	for _, port := range ports {
		if port.Problem != "" {
			note(&ingresses.Fault{Reason: "PortUnavailable", Message: port.Problem})
		}
	}
	if len(problems) == 0 && (len(ports) == 0 || len(ingress.Status.LoadBalancer.Ingress) == 0) {
		note(&ingresses.Fault{Reason: "PortPending", Message: "its ports are not open on the host yet"})
	}
	for _, backend := range ingresses.Backends(ingress) {
		service, err := replica.Find[*corev1.Service](ctx, m.replica, kinds.Service, ingress.Namespace, ingresses.ServiceName(backend))
		if err != nil {
			return nil, nil, err
		}
		_, fault := ingresses.PortOf(backend, service)
		if note(fault); fault == nil {
			services = append(services, service)
		}
	}
	// Proxies hear of no other Secret, so they would not report its revision.
	goal := m.replica.LastChange(kinds.Ingress.Resource(), kinds.IngressClass.Resource())
	for _, name := range ingresses.Secrets(ingress) {
		secret, err := replica.Find[*corev1.Secret](ctx, m.replica, kinds.Secret, ingress.Namespace, name)
		if err != nil {
			return nil, nil, err
		}
		_, fault := ingresses.CertificateIn(name, secret)
		if note(fault); fault == nil {
			revision, _ := strconv.ParseInt(secret.ResourceVersion, 10, 64)
			goal = max(goal, revision)
		}
	}
	for _, conflict := range ingresses.NewTable(all).Conflicts[cache.RefOf(ingress)] {
		note(&conflict)
	}
	if len(problems) == 0 {
		problems, err = m.laggingProxies(ctx, goal)
	}
	return problems, services, err
}

// assessNodePorts returns why a NodePort Service's ports are not open on the host.
func (m *Monitor) assessNodePorts(ctx context.Context, service *corev1.Service) (problems []Problem, err error) {
	if service.Spec.Type != corev1.ServiceTypeNodePort {
		return nil, nil
	}
	nodes, err := replica.Select[*corev1.Node](ctx, m.replica, replica.Selection{Kind: kinds.Node})
	subject := Subject{kinds.Service, service.Namespace, service.Name}
	closed, pending := hostports.NodePortProblems(service, slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !nodeReady(node) }))
	for _, message := range closed {
		problems = append(problems, subject.problem("PortUnavailable", message))
	}
	if pending {
		problems = append(problems, subject.problem("PortPending", "its node ports are not open on the host yet"))
	}
	return problems, err
}

// URLs returns where the Ingresses among the subjects can be visited.
func (m *Monitor) URLs(ctx context.Context, subjects []Subject) (urls []string, err error) {
	for _, subject := range subjects {
		if subject.Kind != kinds.Ingress {
			continue
		}
		e, err := m.entrance(ctx)
		if err != nil {
			return nil, err
		}
		ingress, err := replica.Find[*networkingv1.Ingress](ctx, m.replica, kinds.Ingress, subject.Namespace, subject.Name)
		if err != nil {
			return nil, err
		}
		if ingress != nil && ingresses.Served(ingress, e.classes) {
			urls = append(urls, ingresses.URLs(ingress, ingresses.PortsOf(ingress, e.nodes))...)
		}
	}
	return urls, nil
}
