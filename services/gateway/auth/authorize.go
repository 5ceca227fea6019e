package auth

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/replica"
)

// Action is what a caller asks to do: to objects or, if Path is set, at a path that names none.
type Action struct {
	Verb string
	schema.GroupResource
	Subresource, Namespace, Name string
	Path                         string
}

// Authorizer decides by the stored roles and bindings.
type Authorizer struct {
	Replica *replica.Replica

	mu     sync.Mutex
	policy *policy
}

// Authorize returns a 403 unless user may take the action.
func (a *Authorizer) Authorize(ctx context.Context, user User, action Action) error {
	if allowed, _, err := a.Decide(ctx, user, action); allowed || err != nil {
		return err
	}
	if action.Path != "" {
		return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("User %q cannot %s path %q", user.Name, action.Verb, action.Path))
	}
	scope := "at the cluster scope"
	if action.Namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", action.Namespace)
	}
	return apierrors.NewForbidden(action.GroupResource, action.Name, fmt.Errorf("User %q cannot %s resource %q in API group %q %s",
		user.Name, action.Verb, path.Join(action.Resource, action.Subresource), action.Group, scope))
}

// Decide reports whether user may take the action, and which binding says so.
func (a *Authorizer) Decide(ctx context.Context, user User, action Action) (allowed bool, reason string, err error) {
	if slices.Contains(user.Groups, Masters) || servicePermitted(user, action) {
		return true, "", nil
	}
	if action.GroupResource == (schema.GroupResource{Resource: "namespaces"}) {
		// A role in a namespace can give rights to the namespace itself.
		action.Namespace = action.Name
	}
	for synced := false; ; synced = true {
		current, err := a.current(ctx)
		if err != nil {
			return false, "", err
		}
		if reason = current.allows(user, action); reason != "" || synced {
			return reason != "", reason, nil
		}
		// The right may have been given through another gateway a moment ago.
		if err := a.Replica.Sync(ctx); err != nil {
			return false, "", err
		}
	}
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

// AuthorizeRequest is Authorize for a request of which only the method and the URL are known.
func (a *Authorizer) AuthorizeRequest(user User, r *http.Request) error {
	where, isResource := ParsePath(r.URL.Path)
	if !isResource {
		return a.Authorize(r.Context(), user, Action{Verb: strings.ToLower(r.Method), Path: r.URL.Path})
	}
	action := Action{Verb: VerbOf(r), GroupResource: where.GroupResource(), Subresource: where.Subresource, Namespace: where.Namespace, Name: where.Name}
	watch, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	switch {
	case action.Verb == "get" && (where.Watch || watch && where.Name == ""):
		action.Verb = "watch"
	case action.Verb == "get" && where.Name == "":
		action.Verb = "list"
	case action.Verb == "delete" && where.Name == "":
		action.Verb = "deletecollection"
	}
	return a.Authorize(r.Context(), user, action)
}
