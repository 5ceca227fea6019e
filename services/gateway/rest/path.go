package rest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// place is what a resource's URL says.
type place struct {
	schema.GroupVersionResource
	namespace, name, subresource string
	// beyond is whatever follows the subresource.
	beyond []string
	// watch is the old way to ask for one: /api/v1/watch/pods.
	watch bool
}

// parsePath reads /api/VERSION/... or /apis/GROUP/VERSION/..., and reports false for any other path.
func parsePath(path string) (p place, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		p.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis" && parts[1] != "":
		p.Group, p.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return p, false
	}
	if len(parts) > 1 && parts[0] == "watch" {
		p.watch, parts = true, parts[1:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" && (p.Group != "" || parts[2] != "status" && parts[2] != "finalize") {
		if p.namespace, parts = parts[1], parts[2:]; p.namespace == "" {
			return p, false
		}
	}
	named := parts[:min(len(parts), 3)]
	for i, field := range []*string{&p.Resource, &p.name, &p.subresource}[:len(named)] {
		*field = named[i]
	}
	p.beyond = parts[len(named):]
	return p, !slices.Contains(named, "")
}
