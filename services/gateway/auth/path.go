package auth

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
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

// VerbOf returns the verb of a request to one object.
func VerbOf(r *http.Request) string {
	switch r.Method {
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodHead:
		return "get"
	}
	return strings.ToLower(r.Method)
}

// ActionOf returns what a request's method and URL ask for.
func ActionOf(r *http.Request) Action {
	where, isResource := ParsePath(r.URL.Path)
	if !isResource {
		return Action{Verb: strings.ToLower(r.Method), Path: r.URL.Path}
	}
	action := Action{Verb: VerbOf(r), GroupResource: where.GroupResource(), Subresource: where.Subresource, Namespace: where.Namespace, Name: where.Name}
	switch {
	case action.Verb == "get" && where.Name == "":
		query := r.URL.Query()
		// As the handlers read it: anything but 0 and false is true.
		values, watch := query["watch"], false
		_ = runtime.Convert_Slice_string_To_bool(&values, &watch, nil)
		if action.Verb = "list"; watch || where.Watch {
			action.Verb = "watch"
		}
		// Selecting one name needs only the right to that name.
		if selector, err := fields.ParseSelector(query.Get("fieldSelector")); err == nil {
			action.Name, _ = selector.RequiresExactMatch("metadata.name")
		}
	case where.Watch:
		action.Verb = "watch"
	case action.Verb == "delete" && where.Name == "":
		action.Verb = "deletecollection"
	}
	return action
}
