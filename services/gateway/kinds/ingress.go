package kinds

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Ingress routes HTTP requests from outside to Services.
var Ingress = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("Ingress"),
	Plural:           "ingresses",
	ShortNames:       []string{"ing"},
	Namespaced:       true,
	Columns: columns{
		nameColumn,
		text("Class", "The IngressClass that serves it."),
		text("Hosts", "The host names that it answers to."),
		text("Address", "Where it can be reached."),
		text("Ports", "The ports that it listens on."),
		ageColumn,
	},
}, rules[networkingv1.Ingress]{
	list:     &networkingv1.IngressList{},
	prepare:  func(i, old *networkingv1.Ingress) { i.Status = ptr.Deref(old, networkingv1.Ingress{}).Status },
	validate: validateIngress,
	warnings: func(i, old *networkingv1.Ingress) []string {
		if _, annotated := i.Annotations[ingressClassAnnotation]; annotated && old == nil && i.Spec.IngressClassName == nil {
			return []string{"metadata.annotations[" + ingressClassAnnotation + "]: is deprecated; use spec.ingressClassName"}
		}
		return nil
	},
	parts: map[string]part[networkingv1.Ingress]{
		"status": {func(i, old *networkingv1.Ingress) { i.Spec = old.Spec }, func(at check.Field, i, _ *networkingv1.Ingress) {
			for n, balancer := range i.Status.LoadBalancer.Ingress {
				at := at.Child("status", "loadBalancer", "ingress").Index(n)
				if balancer.IP != "" {
					at.Child("ip").IP(balancer.IP)
				}
				at.Child("hostname").Optional(balancer.Hostname, validation.IsDNS1123Subdomain)
				at.Child("hostname").Optional(balancer.Hostname, isNotAddress)
			}
		}},
	},
	changed: func(i, old *networkingv1.Ingress) bool { return check.Differ(i.Spec, old.Spec) },
	cells:   ingressCells,
})

const ingressClassAnnotation = "kubernetes.io/ingress.class"

func isNotAddress(host string) []string {
	if _, err := netip.ParseAddr(host); err == nil {
		return []string{"must be a name, and not an address"}
	}
	return nil
}

func isHostPattern(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return validation.IsDNS1123Subdomain(host)
}

func validateIngress(at check.Field, ingress, old *networkingv1.Ingress) {
	spec := &ingress.Spec
	if class, annotated := ingress.Annotations[ingressClassAnnotation]; old == nil && annotated && class != ptr.Deref(spec.IngressClassName, class) {
		at.Child("annotations", ingressClassAnnotation).Invalid(class, "must agree with ingressClassName")
	}
	at = at.Child("spec")
	if spec.DefaultBackend != nil {
		validateBackend(at.Child("defaultBackend"), spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		at.Invalid(spec.Rules, "needs rules or a defaultBackend")
	}
	if spec.IngressClassName != nil {
		at.Child("ingressClassName").DNSSubdomain(*spec.IngressClassName)
	}
	for i, tls := range spec.TLS {
		at := at.Child("tls").Index(i)
		at.Child("secretName").Optional(tls.SecretName, validation.IsDNS1123Subdomain)
		for j, host := range tls.Hosts {
			at.Child("hosts").Index(j).Format(host, isHostPattern)
		}
	}
	for i, rule := range spec.Rules {
		at := at.Child("rules").Index(i)
		at.Child("host").Optional(rule.Host, isHostPattern)
		at.Child("host").Optional(rule.Host, isNotAddress)
		if rule.HTTP != nil && at.Child("http", "paths").NotEmpty(len(rule.HTTP.Paths)) {
			for j, route := range rule.HTTP.Paths {
				validateRoute(at.Child("http", "paths").Index(j), route)
			}
		}
	}
}

func validateRoute(at check.Field, route networkingv1.HTTPIngressPath) {
	if route.PathType == nil {
		at.Child("pathType").Required("pathType must be specified")
		return
	}
	check.OneOf(at.Child("pathType"), route.PathType, networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
	literal := *route.PathType == networkingv1.PathTypeExact || *route.PathType == networkingv1.PathTypePrefix
	if !path.IsAbs(route.Path) && (literal || *route.PathType == networkingv1.PathTypeImplementationSpecific && route.Path != "") {
		at.Child("path").Invalid(route.Path, "must be an absolute path")
	}
	if literal && unclearPath.MatchString(route.Path) {
		at.Child("path").Invalid(route.Path, "must not have an empty, '.' or '..' segment, or an escaped slash")
	}
	validateBackend(at.Child("backend"), &route.Backend)
}

var unclearPath = regexp.MustCompile(`//|/\.\.?(/|$)|%2[fF]`)

func validateBackend(at check.Field, backend *networkingv1.IngressBackend) {
	if (backend.Resource == nil) == (backend.Service == nil) {
		at.Invalid("", "needs exactly one of service and resource")
		return
	}
	if ref := backend.Resource; ref != nil {
		validateTypedReference(at.Child("resource"), ref.APIGroup, ref.Kind, ref.Name)
		return
	}
	at.Child("service", "name").Needs(backend.Service.Name, validation.IsDNS1123Label)
	switch port := backend.Service.Port; {
	case port.Name != "" && port.Number != 0:
		at.Invalid("", "a port has a name or a number, and not both")
	case port.Name != "":
		at.Child("service", "port", "name").Format(port.Name, validation.IsValidPortName)
	case port.Number != 0:
		at.Child("service", "port", "number").Port(port.Number)
	default:
		at.Required("needs a port's name or number")
	}
}

func validateTypedReference(at check.Field, group *string, kind, name string) {
	if group != nil {
		at.Child("apiGroup").DNSSubdomain(*group)
	}
	at.Child("kind").Needs(kind, content.IsPathSegmentName)
	at.Child("name").Needs(name, content.IsPathSegmentName)
}

func ingressCells(i *networkingv1.Ingress) []any {
	var hosts []string
	for _, rule := range i.Spec.Rules {
		if rule.Host != "" {
			hosts = append(hosts, rule.Host)
		}
	}
	addresses := sets.New[string]()
	for _, balancer := range i.Status.LoadBalancer.Ingress {
		addresses.Insert(cmp.Or(balancer.IP, balancer.Hostname))
	}
	ports := "80"
	if len(i.Spec.TLS) > 0 {
		ports = "80, 443"
	}
	return []any{i.Name, ptr.Deref(i.Spec.IngressClassName, none), abridged(hosts, "*"), joined(sets.List(addresses.Delete("")), ""), ports, age(i)}
}
