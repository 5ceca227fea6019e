package rest

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"sync"

	"wherry.dev/wherry/services/gateway/apply"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/tracing"
	"wherry.dev/wherry/services/internal/applied"
	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
	"wherry.dev/wherry/services/internal/trace"
)

// maxFileBytes is the largest body that /apply takes.
const maxFileBytes = 32 << 20

func (a *API) applyFile(w http.ResponseWriter, r *http.Request, user auth.User) error {
	return a.serveFile(w, r, user, apply.Applier.Apply)
}

func (a *API) deleteFile(w http.ResponseWriter, r *http.Request, user auth.User) error {
	return a.serveFile(w, r, user, apply.Applier.Delete)
}

type fileVerb func(apply.Applier, context.Context, []byte) (apply.Stored, error)

func (a *API) serveFile(w http.ResponseWriter, r *http.Request, user auth.User, verb fileVerb) error {
	options, err := apply.ParseOptions(r.URL.RawQuery)
	if err != nil {
		return err
	}
	file, err := a.readBody(w, r, maxFileBytes)
	if err != nil {
		return err
	}
	ctx, cancel := a.lasting(r)
	defer cancel()
	applier := apply.Applier{Pipeline: a.Pipeline, Readiness: a.Readiness, Doctor: a.doctor(), User: user, Options: options}
	stored, err := verb(applier, ctx, file)
	addWarnings(w, stored.Warnings)
	if err != nil {
		return err
	}
	if options.Follow && !options.DryRun {
		a.followFile(ctx, w, wantsJSON(r), applier, stored)
		return nil
	}
	report, code := applier.Await(ctx, stored, nil), http.StatusOK
	if report.Failed {
		code = http.StatusFailedDependency
	} else if len(report.Problems) > 0 {
		code = http.StatusGatewayTimeout
	}
	if wantsJSON(r) {
		return sendJSON(w, r, code, report)
	}
	sendBytes(w, r, plainText, code, []byte(report.Actions(options.DryRun)+endOf(report)))
	return nil
}

// endOf has the warnings too, because curl shows no headers unless it is asked to.
func endOf(report applied.Report) string {
	var plain terminal.Palette
	return report.Remarks(plain) + report.Addresses() + report.Failure(plain)
}

// followFile answers 200 before the outcome is known, so the last line has that.
func (a *API) followFile(ctx context.Context, w http.ResponseWriter, asJSON bool, applier apply.Applier, stored apply.Stored) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if w.Header().Set("Content-Type", plainText); asJSON {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	var mu sync.Mutex
	var narrator applied.Narrator
	// If the caller has gone, ctx ends the wait.
	send := func(news applied.News) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case asJSON:
			_ = json.NewEncoder(w).Encode(news)
		case news.Applied != nil:
			_, _ = io.WriteString(w, news.Applied.Actions(false))
		case news.Result != nil:
			_, _ = io.WriteString(w, endOf(*news.Result)+news.Result.Verdict(terminal.Palette{}))
		default:
			_, _ = io.WriteString(w, narrator.Progress(news))
		}
		_ = http.NewResponseController(w).Flush()
	}
	send(applied.News{Applied: &stored.Report})
	var steps sync.WaitGroup
	over := make(chan struct{})
	if stored.Changed() {
		steps.Go(func() {
			err := a.Tracer.Follow(ctx, applier.User, tracing.Query{Revision: stored.Revision}, over, func(steps []trace.Step) error {
				send(applied.News{Steps: steps})
				return nil
			})
			if err != nil && ctx.Err() == nil {
				slog.Warn("cannot follow an apply, which goes on without its steps", "revision", stored.Revision, "error", err)
			}
		})
	}
	report := applier.Await(ctx, stored, func(waiting []diagnosis.Problem) { send(applied.News{Waiting: waiting}) })
	close(over)
	steps.Wait()
	send(applied.News{Result: &report})
}
