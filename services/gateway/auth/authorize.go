package auth

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/replica"
)

// Action is what a caller asks to do: to objects or, if Path is set, at a path that names none.
type Action struct {
	Verb string
	schema.GroupResource
	Subresource, Namespace, Name string
	Path                         string
}

// Reference returns the action's objects as an audit event names them, or nil if it has only a path.
func (a Action) Reference() *auditv1.ObjectReference {
	if a.Path != "" {
		return nil
	}
	return &auditv1.ObjectReference{APIGroup: a.Group, Resource: a.Resource, Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name}
}

// Authorizer decides by the stored roles and bindings.
type Authorizer struct {
	Replica *replica.Replica

	mu     sync.Mutex
	policy *policy
}

// Authorize returns a 403 unless user may take the action.
func (a *Authorizer) Authorize(ctx context.Context, user User, action Action) error {
	asked := action
	if action.GroupResource == (schema.GroupResource{Resource: "namespaces"}) && action.Verb != "list" && action.Verb != "watch" {
		// A role in a namespace can give rights to the namespace itself.
		asked.Namespace = action.Name
	}
	allowed, reason, err := a.Decide(ctx, user, asked)
	if err != nil {
		return err
	}
	if object := action.Reference(); object != nil && action.Verb != "impersonate" {
		audit.Concern(ctx, action.Verb, *object)
	}
	if allowed {
		audit.Allow(ctx, reason)
		return nil
	}
	err = forbidden(user, asked)
	audit.Forbid(ctx, err)
	return err
}

func forbidden(user User, action Action) error {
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

// AuthorizeRequest is Authorize for a request of which only the method and the URL are known.
func (a *Authorizer) AuthorizeRequest(user User, r *http.Request) error {
	return a.Authorize(r.Context(), user, ActionOf(r))
}
