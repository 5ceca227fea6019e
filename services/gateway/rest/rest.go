// Package rest is the gateway's HTTP front: the Kubernetes API, and Wherry's own routes beside it.
package rest

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/streams"
)

// API answers HTTP requests.
type API struct {
	*pipeline.Pipeline
	Authenticator *auth.Authenticator
	Readiness     *readiness.Monitor
	Streams       *streams.Hub
	// Draining ends when the gateway is shutting down. Watches and waits end with it.
	Draining context.Context

	cataloguing sync.Mutex
	catalogued  *discovery.Catalog
	// outdated is closed once the kinds have changed since catalogued was made.
	outdated <-chan struct{}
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
		if err := auth.AuthorizePath(user, r.URL.Path); err != nil {
			return err
		}
		return serve(w, r)
	})
}

// kubernetes serves the paths that depend on which kinds there are.
func (a *API) kubernetes(w http.ResponseWriter, r *http.Request, user auth.User) error {
	where, isResource := parsePath(r.URL.Path)
	if !isResource {
		a.describe(w, r)
		return nil
	}
	c, err := a.resolve(w, r, user, where)
	if err != nil {
		return err
	}
	return c.serve()
}

func (a *API) describe(w http.ResponseWriter, r *http.Request) { a.catalog().ServeHTTP(w, r) }

func (a *API) catalog() *discovery.Catalog {
	a.cataloguing.Lock()
	defer a.cataloguing.Unlock()
	select {
	case <-a.outdated:
		a.catalogued = nil
	default:
	}
	if a.catalogued == nil {
		a.outdated = a.Kinds.Changed()
		a.catalogued = discovery.New(a.Kinds.All())
	}
	return a.catalogued
}

// lasting returns a context for a request that may go on for long, and must not hold up a shutdown.
func (a *API) lasting(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(a.Draining, cancel)
	return ctx, func() { stop(); cancel() }
}
