// Package rest is the gateway's HTTP front: the Kubernetes API, and Wherry's own routes beside it.
package rest

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/census"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/recovery"
	"wherry.dev/wherry/services/gateway/tracing"
)

// API answers HTTP requests.
type API struct {
	*pipeline.Pipeline
	Authenticator *auth.Authenticator
	Gate          *limits.Gate
	Audit         *audit.Log
	Readiness     *readiness.Monitor
	Tracer        *tracing.Tracer
	// Components are the checks behind ComponentStatus.
	Components []Check
	Census     *census.Census
	Console    Console
	Recovery   *recovery.Recovery
	Beyond
	// Draining ends when the gateway is shutting down. Watches and waits end with it.
	Draining context.Context

	items items
}

// Handler returns the routes.
func (a *API) Handler() http.Handler {
	router := chi.NewRouter()
	router.Use(a.audited, a.measured, recoverPanics)
	a.routeHealth(router)
	a.routeMonitoring(router)
	a.routeCluster(router)
	a.routeBackup(router)
	router.Get("/version", a.describe)
	router.Get("/version/", a.describe)

	// Each document of a file is authorized by itself.
	router.Post("/apply", a.authenticated(a.applyFile))
	router.Delete("/apply", a.authenticated(a.deleteFile))
	for _, route := range []string{"/why", "/why/{kind}", "/why/{kind}/{name}"} {
		router.Get(route, a.authenticated(a.why))
	}
	router.Get(auth.ConfigurationPath, a.authorized(func(w http.ResponseWriter, r *http.Request) error {
		return sendJSON(w, r, http.StatusOK, a.Authenticator.Configuration())
	}))
	router.Get(auth.KeysPath, a.authorized(func(w http.ResponseWriter, r *http.Request) error {
		return sendJSON(w, r, http.StatusOK, a.Authenticator.Keys())
	}))
	router.Get("/audit", a.authorized(a.auditEvents))
	router.Get("/changes", a.authorized(a.changes))
	a.routePast(router)
	router.Get("/store/keys", a.authorized(a.storeKeys))
	router.Get("/store/object", a.authorized(a.storeObject))
	router.Get("/store/stats", a.authorized(a.storeStats))
	router.Post("/store/compact", a.authorized(a.compactStore))
	router.Post("/console/link", a.authenticated(a.consoleLink))
	router.Get("/overview", a.authenticated(a.overview))
	router.NotFound(a.authenticated(a.upfront(a.kubernetes)))
	router.MethodNotAllowed(a.authorized(func(_ http.ResponseWriter, r *http.Request) error { return wrongMethod(r) }))
	return router
}

// lasting returns a context for a request that may go on for long, and must not hold up a shutdown.
func (a *API) lasting(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(a.Draining, cancel)
	return ctx, func() { stop(); cancel() }
}
