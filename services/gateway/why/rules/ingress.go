package rules

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/spelling"
)

// Route is a place where an Ingress names a Service.
type Route struct {
	networkingv1.IngressServiceBackend
	// from is what it serves, such as "shop.example.com/cart", and path its place in the Ingress.
	from, path string
}

// Routes returns the ways through an Ingress.
func Routes(ingress *networkingv1.Ingress) (routes []Route) {
	if b := ingress.Spec.DefaultBackend; b != nil && b.Service != nil {
		routes = append(routes, Route{*b.Service, "default backend", "/spec/defaultBackend/service"})
	}
	for i, rule := range ingress.Spec.Rules {
		for j, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			if path.Backend.Service != nil {
				routes = append(routes, Route{*path.Backend.Service, "rule for " + rule.Host + path.Path, fmt.Sprintf("/spec/rules/%d/http/paths/%d/backend/service", i, j)})
			}
		}
	}
	return routes
}

// Leads returns the Service that a route names or, if there is none of that name, most likely means.
func (r Route) Leads(services []string) string {
	if slices.Contains(services, r.Name) {
		return r.Name
	}
	return spelling.Nearest(r.Name, services)
}

func ingressBackends(e *Evidence, ingress *networkingv1.Ingress) (findings []Finding) {
	all, concerned := namesOf(e.Services.Items), namesOf(Judged[*corev1.Service](e))
	for _, route := range Routes(ingress) {
		nearest := route.Leads(all)
		f := Finding{Layer: networking, Outlook: Stuck, Part: route.path}
		switch service, seen := find(e.Services, route.Name); {
		case e.Incidental[ingress.UID] && !slices.Contains(concerned, nearest):
			continue
		case !seen && e.Services.Whole:
			f.Reason, f.Message = "MissingService", fmt.Sprintf("Its %s leads to the Service %q, which does not exist%s", route.from, route.Name, ending(nearest))
			f.Fix = advise(fmt.Sprintf("Create the Service in the namespace %s, or name one that is there.", ingress.Namespace))
			if nearest != "" {
				f.Fix = advise(fmt.Sprintf("Create it, or use %q:", nearest), patch(ingress, set(route.path+"/name", nearest)))
			}
		case seen && service.Spec.Type != corev1.ServiceTypeExternalName && !slices.ContainsFunc(service.Spec.Ports, route.isFor):
			f.Reason = "MissingServicePort"
			f.Message, f.Fix = missingPort(ingress, route, service)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

func (r Route) isFor(port corev1.ServicePort) bool {
	return port.Port == r.Port.Number || r.Port.Name != "" && port.Name == r.Port.Name
}

func missingPort(ingress *networkingv1.Ingress, route Route, service *corev1.Service) (string, Fix) {
	asked := strconv.Quote(route.Port.Name)
	if route.Port.Name == "" {
		asked = fmt.Sprint(route.Port.Number)
	}
	message := fmt.Sprintf("Its %s leads to port %s of the Service %q, which has ", route.from, asked, service.Name)
	if len(service.Spec.Ports) == 0 {
		return message + "no ports.", advise("Give the Service that port.")
	}
	var ports []string
	likely := service.Spec.Ports[0].Port
	for _, port := range service.Spec.Ports {
		if ports = append(ports, fmt.Sprint(port.Port)); port.Name != "" {
			ports[len(ports)-1] += " (" + port.Name + ")"
		}
		// The usual slip is to name the pod's port in place of the Service's.
		if route.Port.Number != 0 && port.TargetPort.IntVal == route.Port.Number || spelling.Nearest(route.Port.Name, []string{port.Name}) != "" {
			likely = port.Port
		}
	}
	return message + "only " + listed(ports) + ".",
		advise(fmt.Sprintf("Use port %d:", likely), patch(ingress, set(route.path+"/port", networkingv1.ServiceBackendPort{Number: likely})))
}
