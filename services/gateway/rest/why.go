package rest

import (
	"cmp"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/why"
	"wherry.dev/wherry/services/internal/terminal"
)

func (a *API) doctor() why.Doctor {
	return why.Doctor{Replica: a.Replica, Kinds: a.Kinds, Authorizer: a.Authorizer, Agents: a.Streams, Readiness: a.Readiness}
}

// why answers 200 with any diagnosis, since the request has then done what it was for.
func (a *API) why(w http.ResponseWriter, r *http.Request, user auth.User) error {
	s, err := a.subjectOf(r)
	if err != nil {
		return err
	}
	switch {
	case s.kind == nil:
		s = subject{kind: kinds.Namespace, name: s.namespace}
	case s.name == "" || s.kind.Transient != nil:
		return cmp.Or[error](a.Authorizer.Authorize(r.Context(), user, s.action("get")), apierrors.NewBadRequest("name a stored object as /why/KIND/NAME, or ask /why?namespace=NAME about a whole namespace"))
	}
	if err := a.Replica.Sync(r.Context()); err != nil {
		return err
	}
	// Somebody who may read only what is in a namespace can still ask about that.
	action := s.action("get")
	if s.kind == kinds.Namespace {
		may, err := a.Authorizer.Rights(r.Context(), user)
		if err != nil {
			return err
		}
		for _, kind := range []*kinds.Kind{kinds.Service, kinds.Deployment, kinds.Pod} {
			if list := (subject{kind: kind, namespace: s.name}).action("list"); may(list) {
				action = list
			}
		}
	}
	if err := a.Authorizer.Authorize(r.Context(), user, action); err != nil {
		return err
	}
	switch stored, err := a.Replica.Get(r.Context(), replica.Key(s.kind.Resource(), s.namespace, s.name)); {
	case err != nil:
		return err
	case stored == nil:
		return a.notFound(r.Context(), user, s)
	}
	report, err := a.doctor().Diagnose(r.Context(), user, why.Question{Subjects: []readiness.Subject{{Kind: s.kind, Namespace: s.namespace, Name: s.name}}})
	if err != nil {
		return err
	}
	report.Subject = strings.ToLower(s.kind.Kind) + "/" + s.name
	if wantsJSON(r) {
		return sendJSON(w, r, http.StatusOK, report)
	}
	sendBytes(w, r, plainText, http.StatusOK, []byte(report.Text(terminal.Palette{})))
	return nil
}
