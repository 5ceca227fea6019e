package rest

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/undo"
	"wherry.dev/wherry/services/internal/terminal"
)

const (
	defaultHistory = 100
	maxHistory     = 1000
)

func (a *API) history(w http.ResponseWriter, r *http.Request, user auth.User) error {
	s, query, err := a.historyQuery(r)
	if err != nil {
		return err
	}
	if err := a.Authorizer.Authorize(r.Context(), user, s.action("get")); err != nil {
		return err
	}
	found, err := past.History(r.Context(), a.Store, query)
	if err != nil {
		return err
	}
	if len(found.Changes) == 0 {
		if _, exists, err := a.Store.Get(r.Context(), replica.Key(s.kind.Resource(), s.namespace, s.name)); err != nil {
			return err
		} else if !exists {
			return a.notFound(r.Context(), user, s)
		}
	}
	if wantsJSON(r) {
		return sendJSON(w, r, http.StatusOK, found)
	}
	sendBytes(w, r, plainText, http.StatusOK, []byte(found.Text(terminal.Palette{})))
	return nil
}

func (a *API) historyQuery(r *http.Request) (s subject, query past.Query, err error) {
	parameters, err := knownParameters(r, "limit", "status")
	if err != nil {
		return s, query, err
	}
	if s, err = a.subjectOf(r); err != nil {
		return s, query, err
	}
	limit, err := number(parameters, "limit", defaultHistory)
	query = past.Query{Kind: s.kind, Namespace: s.namespace, Name: s.name, Limit: int(limit)}
	switch {
	case err != nil:
	case s.kind == nil || s.name == "":
		err = apierrors.NewBadRequest("ask for /history/KIND/NAME")
	case limit == 0 || limit > maxHistory:
		err = apierrors.NewBadRequest(fmt.Sprintf("limit must be from 1 to %d", maxHistory))
	default:
		query.Status, err = switchedOn(parameters, "status")
	}
	return s, query, err
}

func (a *API) undo(w http.ResponseWriter, r *http.Request, user auth.User) error {
	parameters, err := knownParameters(r, "dryRun")
	if err != nil {
		return err
	}
	typed := chi.URLParam(r, "revision")
	revision, err := strconv.ParseUint(typed, 10, 62)
	if err != nil || revision == 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("a revision is a number such as 42, not %.80q; an object's history lists them", typed))
	}
	dryRun, err := switchedOn(parameters, "dryRun")
	if err != nil {
		return err
	}
	report, err := undo.Undo(r.Context(), a.Pipeline, undo.Request{User: user, Revision: int64(revision), DryRun: dryRun})
	if err != nil {
		return err
	}
	addWarnings(w, report.Warnings)
	if wantsJSON(r) {
		return sendJSON(w, r, http.StatusOK, report)
	}
	sendBytes(w, r, plainText, http.StatusOK, []byte(report.Text()))
	return nil
}
