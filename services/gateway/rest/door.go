package rest

import (
	"net/http"
	"slices"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/service"
)

// handler answers an authenticated request, or returns the error to answer with.
type handler func(w http.ResponseWriter, r *http.Request, user auth.User) error

// lasts reports whether a request may stay open for as long as its client likes.
func lasts(action auth.Action) bool {
	return action.Verb == "watch" || slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, action.Subresource)
}

func (a *API) audited(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pipeline.GrowStack()
		service.Stir()
		action := auth.ActionOf(r)
		request := audit.Request{Verb: action.Verb, Object: action.Reference(), Lasting: lasts(action)}
		if where, isResource := auth.ParsePath(r.URL.Path); isResource {
			request.Object.APIVersion = where.Version
		}
		a.Audit.Serve(w, r, request, next)
	})
}

// authenticated leaves authorization to serve.
func (a *API) authenticated(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		if err := a.letIn(w, r, serve); err != nil {
			refuse(w, r, err)
		}
	}
}

func (a *API) letIn(w http.ResponseWriter, r *http.Request, serve handler) error {
	caller, err := a.Authenticator.Authenticate(r)
	if err != nil {
		return err
	}
	audit.Identify(r.Context(), caller.Info())
	// The limits are the caller's own, whoever they impersonate.
	ctx, pass, err := a.Gate.Enter(r.Context(), caller.Name, lasts(auth.ActionOf(r)))
	if err != nil {
		return err
	}
	defer pass.Leave()
	r = r.WithContext(ctx)
	user, err := a.Authenticator.Impersonate(r, caller)
	if err != nil {
		return err
	}
	return serve(w, r, user)
}

// authorized is for a route that a role must name.
func (a *API) authorized(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return a.authenticated(a.upfront(func(w http.ResponseWriter, r *http.Request, _ auth.User) error { return serve(w, r) }))
}

// upfront authorizes what a request's method and URL ask for, before anything else is looked at.
// So a caller with no rights learns nothing, and a handler that forgets to ask gives nothing away.
func (a *API) upfront(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request, user auth.User) error {
		if err := a.Authorizer.AuthorizeRequest(user, r); err != nil {
			return err
		}
		return serve(w, r, user)
	}
}
