// Package ingresses says what Ingresses mean, so that the proxy that serves them, the agent that
// opens their ports, the controller that reports on them and the gateway that waits for them agree.
package ingresses

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

const (
	// Controller marks the IngressClasses that the proxies serve.
	Controller = "wherry.dev/ingress"
	// Class is the name of the one that every cluster has.
	Class = "wherry"

	classAnnotation = "kubernetes.io/ingress.class"
)

// IsDefault reports whether a class asks for the Ingresses that name none.
func IsDefault(class *networkingv1.IngressClass) bool {
	return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

// Served reports whether an Ingress is the proxies' to serve. One that names no class is, while
// every default class is theirs.
func Served(ingress *networkingv1.Ingress, classes []*networkingv1.IngressClass) (served bool) {
	name := cmp.Or(ingress.Annotations[classAnnotation], ptr.Deref(ingress.Spec.IngressClassName, ""))
	for _, class := range classes {
		if class.Name == name || name == "" && IsDefault(class) {
			if served = class.Spec.Controller == Controller; !served {
				return false
			}
		}
	}
	return served
}

// ServedIn returns the Ingresses of a state that are served.
func ServedIn(state *cache.State) []*networkingv1.Ingress {
	classes := cache.IngressClasses.All(state)
	return slices.DeleteFunc(cache.Ingresses.All(state), func(ingress *networkingv1.Ingress) bool { return !Served(ingress, classes) })
}

// ByAge puts first the Ingress that wins a conflict.
func ByAge(a, b *networkingv1.Ingress) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Secrets returns the names of the Secrets that hold an Ingress's certificates.
func Secrets(ingress *networkingv1.Ingress) (names []string) {
	for _, entry := range ingress.Spec.TLS {
		if entry.SecretName != "" && !slices.Contains(names, entry.SecretName) {
			names = append(names, entry.SecretName)
		}
	}
	return names
}

// Backends returns everywhere that an Ingress sends requests.
func Backends(ingress *networkingv1.Ingress) (backends []networkingv1.IngressBackend) {
	if fallback := ingress.Spec.DefaultBackend; fallback != nil {
		backends = append(backends, *fallback)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range pathsOf(rule) {
			backends = append(backends, path.Backend)
		}
	}
	return backends
}

func pathsOf(rule networkingv1.IngressRule) []networkingv1.HTTPIngressPath {
	return ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
}

// Hosts returns the hosts of an Ingress's rules, where "" stands for any.
func Hosts(ingress *networkingv1.Ingress) (hosts []string) {
	for _, rule := range ingress.Spec.Rules {
		if !slices.Contains(hosts, rule.Host) {
			hosts = append(hosts, rule.Host)
		}
	}
	if len(hosts) == 0 {
		return []string{""}
	}
	return hosts
}

// HostsOf returns the hosts that one of an Ingress's certificates is for.
func HostsOf(ingress *networkingv1.Ingress, entry networkingv1.IngressTLS) []string {
	if len(entry.Hosts) > 0 {
		return entry.Hosts
	}
	return Hosts(ingress)
}
