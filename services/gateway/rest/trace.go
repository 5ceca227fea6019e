package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/spelling"
	"wherry.dev/wherry/services/gateway/tracing"
	"wherry.dev/wherry/services/internal/terminal"
	"wherry.dev/wherry/services/internal/trace"
)

const maxFollow = time.Hour

// routePast adds the routes that read the log. Each authorizes object by object.
func (a *API) routePast(router chi.Router) {
	router.Get("/trace", a.authenticated(a.trace))
	router.Get("/trace/{kind}/{name}", a.authenticated(a.trace))
	router.Get("/history/{kind}/{name}", a.authenticated(a.history))
	router.Get("/past/{kind}", a.authenticated(a.past))
	router.Get("/past/{kind}/{name}", a.authenticated(a.past))
	router.Post("/undo/{revision}", a.authenticated(a.undo))
}

// knownParameters refuses any other, so that a misspelt one is not taken for absent.
func knownParameters(r *http.Request, names ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, apierrors.NewBadRequest("the query cannot be read: " + err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) && name != "namespace" && name != "pretty" {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("there is no parameter %.80q, only namespace, %s%s", name, strings.Join(names, ", "), spelling.Hint(name, names)))
		}
	}
	return query, nil
}

// switchedOn reads a parameter that needs no value.
func switchedOn(query url.Values, name string) (bool, error) {
	value := query.Get(name)
	if value == "" || value == metav1.DryRunAll {
		return query.Has(name), nil
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, apierrors.NewBadRequest(fmt.Sprintf("%s must be true or false, not %.80q", name, value))
	}
	return on, nil
}

func (a *API) trace(w http.ResponseWriter, r *http.Request, user auth.User) error {
	parameters, err := knownParameters(r, "revision", "follow", "format")
	if err != nil {
		return err
	}
	s, query, err := a.traceQuery(r, user, parameters)
	if err != nil {
		return err
	}
	follow, err := switchedOn(parameters, "follow")
	format := parameters.Get("format")
	switch {
	case err != nil:
	case format != "" && format != "otlp":
		err = apierrors.NewBadRequest(fmt.Sprintf("format can only be otlp, not %.80q; for JSON, send Accept: application/json", format))
	case follow && format != "":
		err = apierrors.NewBadRequest("spans are exported whole, so format=otlp cannot go with follow")
	case follow:
		err = a.followTrace(w, r, user, query)
	default:
		err = a.sendTrace(w, r, user, query, format != "")
	}
	if errors.Is(err, tracing.ErrUnknown) {
		return a.notFound(r.Context(), user, s)
	}
	return err
}

func (a *API) traceQuery(r *http.Request, user auth.User, parameters url.Values) (s subject, query tracing.Query, err error) {
	if s, err = a.subjectOf(r); err != nil {
		return s, query, err
	}
	query.Object = tracing.Object{Kind: s.kind, Namespace: s.namespace, Name: s.name}
	switch query.Revision, err = number(parameters, "revision", 0); {
	case err != nil:
	case query.Revision == 0 && parameters.Has("revision"):
		err = apierrors.NewBadRequest("there is no revision 0")
	case (s.kind == nil) != (s.name == ""), s.kind == nil && query.Revision == 0:
		err = apierrors.NewBadRequest("ask for /trace/KIND/NAME, or for /trace?revision=N")
	case s.kind != nil:
		err = a.Authorizer.Authorize(r.Context(), user, s.action("get"))
	}
	return s, query, err
}

func (a *API) sendTrace(w http.ResponseWriter, r *http.Request, user auth.User, query tracing.Query, asSpans bool) error {
	found, err := a.Tracer.Trace(r.Context(), user, query)
	switch {
	case err != nil:
		return err
	case asSpans:
		return sendJSON(w, r, http.StatusOK, found.OTLP())
	case wantsJSON(r):
		return sendJSON(w, r, http.StatusOK, found)
	}
	sendBytes(w, r, plainText, http.StatusOK, []byte(found.Text(terminal.Palette{})))
	return nil
}

// followTrace sends a line for each step. A stream that is cut short ends with the reason, as a Status in JSON.
func (a *API) followTrace(w http.ResponseWriter, r *http.Request, user auth.User, query tracing.Query) error {
	ctx, cancel := a.lasting(r)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, maxFollow)
	defer cancel()
	ticker, lines, asJSON, begun := &trace.Ticker{}, json.NewEncoder(w), wantsJSON(r), false
	err := a.Tracer.Follow(ctx, user, query, nil, func(steps []trace.Step) error {
		if !begun {
			begun = true
			limits.Linger(ctx)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if w.Header().Set("Content-Type", plainText); asJSON {
				w.Header().Set("Content-Type", "application/x-ndjson")
			}
		}
		// A write that has failed makes the flush fail.
		if asJSON {
			for _, step := range steps {
				_ = lines.Encode(step)
			}
		} else {
			_, _ = io.WriteString(w, ticker.Lines(steps))
		}
		return http.NewResponseController(w).Flush()
	})
	if err == nil || !begun {
		return err
	}
	if r.Context().Err() != nil {
		return nil
	}
	if ctx.Err() != nil {
		err = apierrors.NewTimeoutError("the trace goes on, but the gateway is stopping or has followed it for an hour; ask again", 0)
	}
	if asJSON {
		_ = lines.Encode(statusOf(err))
	} else {
		fmt.Fprintln(w, terminal.Safe(statusOf(err).Message))
	}
	return nil
}
