package rest

import (
	"log/slog"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/internal/vitals"
)

var (
	requestSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wherry_request_duration_seconds", Help: "How long the API took to answer, other than for watches and streams.", Buckets: vitals.Buckets,
	}, []string{"verb", "resource"})
	requestsAnswered = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "wherry_requests_total", Help: "How many requests the API has answered.",
	}, []string{"verb", "code"})
	requestsOpen = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "wherry_requests_open", Help: "How many requests are under way.",
	}, []string{"verb"})
)

var measuredVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "post"}

func (a *API) routeMonitoring(router chi.Router) {
	router.Get("/status", a.authorized(func(w http.ResponseWriter, r *http.Request) error {
		return sendJSON(w, r, http.StatusOK, a.Census.Status(r.Context()))
	}))
	router.Get("/metrics", a.authorized(func(w http.ResponseWriter, r *http.Request) error {
		promhttp.HandlerFor(a.Census.Metrics(r.Context()), promhttp.HandlerOpts{
			ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		}).ServeHTTP(w, r)
		return nil
	}))
	router.Get("/debug/pprof/*", a.authorized(profile))
}

// profile serves what `go tool pprof` reads, at the paths where kube-apiserver does.
func profile(w http.ResponseWriter, r *http.Request) error {
	switch chi.URLParam(r, "*") {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
	return nil
}

func (a *API) measured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, began := auth.ActionOf(r), time.Now()
		verb, resource := a.labelsOf(action)
		open := requestsOpen.WithLabelValues(verb)
		open.Inc()
		defer func() {
			open.Dec()
			requestsAnswered.WithLabelValues(verb, strconv.Itoa(audit.CodeOf(w))).Inc()
			if !lasts(action) {
				requestSeconds.WithLabelValues(verb, resource).Observe(time.Since(began).Seconds())
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// labelsOf chooses from fixed sets, since each label that a caller could make up would be kept for ever.
func (a *API) labelsOf(action auth.Action) (verb, resource string) {
	verb, resource = "other", "other"
	if i := slices.Index(measuredVerbs, action.Verb); i >= 0 {
		verb = measuredVerbs[i]
	}
	switch kind := a.Kinds.ByResource(action.GroupResource.String()); {
	case action.Path == "/apply":
		resource = "apply"
	case kind == nil:
	case kind.Custom != nil:
		resource = "custom"
	default:
		resource = kind.Resource()
	}
	return verb, resource
}
