package ingresses

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

// Route is where one Ingress sends some requests.
type Route struct {
	Ingress *networkingv1.Ingress
	Backend networkingv1.IngressBackend
}

// Table is several Ingresses as one. Of two that ask for the same, the older has it.
type Table struct {
	routes map[place]*Route
	// longest is the length of the longest path.
	longest int
	// lastResort is the oldest default backend, whatever hosts its Ingress has.
	lastResort   *Route
	certificates map[string]certificate
	// Conflicts has what each Ingress has lost to another.
	Conflicts map[cache.Ref][]Fault
}

type place struct {
	host string
	kind match
	path string
}

type match int

const (
	exact match = iota
	// A prefix is kept without the slash at its end, which means nothing.
	prefix
	fallback
)

type certificate struct {
	ingress *networkingv1.Ingress
	secret  cache.Ref
}

// NewTable merges Ingresses, which all count as served.
func NewTable(all []*networkingv1.Ingress) *Table {
	t := &Table{routes: map[place]*Route{}, certificates: map[string]certificate{}, Conflicts: map[cache.Ref][]Fault{}}
	for _, ingress := range slices.SortedFunc(slices.Values(all), ByAge) {
		t.addRoutes(ingress)
		t.addCertificates(ingress)
	}
	return t
}

func (t *Table) addRoutes(ingress *networkingv1.Ingress) {
	for _, rule := range ingress.Spec.Rules {
		for _, path := range pathsOf(rule) {
			at := place{rule.Host, exact, path.Path}
			if ptr.Deref(path.PathType, "") != networkingv1.PathTypeExact {
				at.kind, at.path = prefix, strings.TrimRight(path.Path, "/")
			}
			t.add(at, &Route{ingress, path.Backend}, "the path "+cmp.Or(path.Path, "/"))
		}
	}
	if backend := ingress.Spec.DefaultBackend; backend != nil {
		route := &Route{ingress, *backend}
		t.lastResort = cmp.Or(t.lastResort, route)
		for _, host := range Hosts(ingress) {
			t.add(place{host: host, kind: fallback}, route, "the default backend")
		}
	}
}

func (t *Table) add(at place, route *Route, what string) {
	switch holder := t.routes[at]; {
	case holder == nil:
		t.routes[at], t.longest = route, max(t.longest, len(at.path))
	case holder.Ingress.Namespace != route.Ingress.Namespace || !reflect.DeepEqual(holder.Backend, route.Backend):
		t.lose(route.Ingress, holder.Ingress, what, at.host)
	}
}

func (t *Table) addCertificates(ingress *networkingv1.Ingress) {
	for _, entry := range ingress.Spec.TLS {
		wanted := certificate{ingress, cache.Secrets.Ref(ingress.Namespace, entry.SecretName)}
		for _, host := range HostsOf(ingress, entry) {
			switch holder, taken := t.certificates[host]; {
			case entry.SecretName == "":
			case !taken:
				t.certificates[host] = wanted
			case holder.secret != wanted.secret && holder.ingress != ingress:
				t.lose(ingress, holder.ingress, "the certificate", host)
			}
		}
	}
}

func (t *Table) lose(loser, winner *networkingv1.Ingress, what, host string) {
	ref := cache.RefOf(loser)
	t.Conflicts[ref] = append(t.Conflicts[ref],
		*fault("Conflict", "%s of %s is taken by Ingress %s/%s", what, cmp.Or(host, "any host"), winner.Namespace, winner.Name))
}

// patterns returns the hosts of rules that match a name, the closest first. A wildcard stands for one label.
func patterns(host string) []string {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if label, parent, _ := strings.Cut(host, "."); label != "" && parent != "" {
		return []string{host, "*." + parent, ""}
	}
	return []string{host, ""}
}

// Route returns where a request goes, or nil. host has no port.
func (t *Table) Route(host, path string) *Route {
	for _, pattern := range patterns(host) {
		if route := t.routes[place{pattern, exact, path}]; route != nil {
			return route
		}
		for end := min(len(path), t.longest); end >= 0; end-- {
			if end < len(path) && path[end] != '/' {
				continue
			}
			if route := t.routes[place{pattern, prefix, path[:end]}]; route != nil {
				return route
			}
		}
		if route := t.routes[place{host: pattern, kind: fallback}]; route != nil {
			return route
		}
	}
	return t.lastResort
}

// Secret returns the Secret that has a host's certificate, if an Ingress names one.
func (t *Table) Secret(host string) (cache.Ref, bool) {
	for _, pattern := range patterns(host) {
		if c, ok := t.certificates[pattern]; ok {
			return c.secret, true
		}
	}
	return cache.Ref{}, false
}
