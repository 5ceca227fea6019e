package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"wherry.dev/wherry/services/gateway/store"
)

const (
	plainText    = "text/plain; charset=utf-8"
	checkTimeout = 2 * time.Second
)

// Waiting answers for a gateway that has not reached its database yet.
func Waiting(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/livez" {
		sendBytes(w, r, plainText, http.StatusOK, []byte("ok"))
		return
	}
	refuse(w, r, store.ErrUnavailable)
}

// Check finds out whether one thing is healthy.
type Check struct {
	Name string
	Run  func(context.Context) error
}

// routeHealth adds the probes, which need no token. NATS is not among them: the gateway works without.
func (a *API) routeHealth(router chi.Router) {
	ping := Check{"ping", func(context.Context) error { return nil }}
	postgres := Check{"postgres", a.Replica.Sync}
	shutdown := Check{"shutdown", func(context.Context) error {
		if a.Draining.Err() != nil {
			return errors.New("the gateway is shutting down")
		}
		return nil
	}}
	for probe, checks := range map[string][]Check{"livez": {ping}, "healthz": {ping, postgres}, "readyz": {ping, postgres, shutdown}} {
		router.Get("/"+probe, serveHealth(probe, checks))
		for _, check := range checks {
			router.Get("/"+probe+"/"+check.Name, serveHealth(probe, []Check{check}))
		}
	}
}

func serveHealth(probe string, checks []Check) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
		defer cancel()
		var lines strings.Builder
		healthy := true
		for _, check := range checks {
			switch {
			case slices.Contains(r.URL.Query()["exclude"], check.Name):
				fmt.Fprintf(&lines, "[+]%s excluded: ok\n", check.Name)
			case check.Run(ctx) == nil:
				fmt.Fprintf(&lines, "[+]%s ok\n", check.Name)
			default:
				fmt.Fprintf(&lines, "[-]%s failed: reason withheld\n", check.Name)
				healthy = false
			}
		}
		switch {
		case !healthy:
			sendBytes(w, r, plainText, http.StatusInternalServerError, fmt.Appendf(nil, "%s%s check failed\n", &lines, probe))
		case r.URL.Query().Has("verbose"):
			sendBytes(w, r, plainText, http.StatusOK, fmt.Appendf(nil, "%s%s check passed\n", &lines, probe))
		default:
			sendBytes(w, r, plainText, http.StatusOK, []byte("ok"))
		}
	}
}
