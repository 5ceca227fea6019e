// Package rest is the gateway's HTTP front: the Kubernetes API, and Wherry's own routes beside it.
package rest

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
)

// API answers HTTP requests.
type API struct {
	*pipeline.Pipeline
	Authenticator *auth.Authenticator
	Readiness     *readiness.Monitor
	// Components are the checks behind ComponentStatus.
	Components []Check
	Beyond
	// Draining ends when the gateway is shutting down. Watches and waits end with it.
	Draining context.Context
}

// handler answers an authenticated request, or returns the error to answer with.
type handler func(w http.ResponseWriter, r *http.Request, user auth.User) error

// Handler returns the routes.
func (a *API) Handler() http.Handler {
	router := chi.NewRouter()
	router.Use(recoverPanics)
	a.routeHealth(router)
	router.Get("/version", a.describe)
	router.Get("/version/", a.describe)

	router.Post("/apply", a.authenticated(a.applyFile))
	router.Delete("/apply", a.authenticated(a.deleteFile))
	router.Get("/changes", a.administrative(a.changes))
	router.Get("/store/keys", a.administrative(a.storeKeys))
	router.Get("/store/object", a.administrative(a.storeObject))
	router.Get("/store/stats", a.administrative(a.storeStats))
	router.Post("/store/compact", a.administrative(a.compactStore))
	router.NotFound(a.authenticated(a.kubernetes))
	router.MethodNotAllowed(a.authenticated(func(_ http.ResponseWriter, r *http.Request, _ auth.User) error { return wrongMethod(r) }))
	return router
}

func (a *API) authenticated(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		user, err := a.Authenticator.Authenticate(r)
		if err == nil {
			err = serve(w, r, user)
		}
		if err != nil {
			refuse(w, r, err)
		}
	}
}

func (a *API) administrative(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return a.authenticated(func(w http.ResponseWriter, r *http.Request, user auth.User) error {
		if err := a.Authorizer.AuthorizeRequest(user, r); err != nil {
			return err
		}
		return serve(w, r)
	})
}

// lasting returns a context for a request that may go on for long, and must not hold up a shutdown.
func (a *API) lasting(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(a.Draining, cancel)
	return ctx, func() { stop(); cancel() }
}
