package auth

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Place is what a resource's URL says.
type Place struct {
	schema.GroupVersionResource
	Namespace, Name, Subresource string
	// Beyond is whatever follows the subresource.
	Beyond []string
	// Watch is the old way to ask for one: /api/v1/watch/pods.
	Watch bool
}

// ParsePath reads /api/VERSION/... or /apis/GROUP/VERSION/..., and reports false for any other path.
func ParsePath(path string) (p Place, ok bool) {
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
		p.Watch, parts = true, parts[1:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" && (p.Group != "" || parts[2] != "status" && parts[2] != "finalize") {
		if p.Namespace, parts = parts[1], parts[2:]; p.Namespace == "" {
			return p, false
		}
	}
	named := parts[:min(len(parts), 3)]
	for i, field := range []*string{&p.Resource, &p.Name, &p.Subresource}[:len(named)] {
		*field = named[i]
	}
	p.Beyond = parts[len(named):]
	return p, !slices.Contains(named, "")
}
