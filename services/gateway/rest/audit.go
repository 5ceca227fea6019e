package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"wherry.dev/wherry/services/gateway/audit"
)

const (
	defaultEvents = 100
	maxEvents     = 10_000
)

type eventList struct {
	metav1.TypeMeta
	Items []json.RawMessage `json:"items"`
}

// auditEvents serves the newest events of this gateway's log that a query picks.
func (a *API) auditEvents(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	limit, err := number(query, "limit", defaultEvents)
	if err != nil {
		return err
	}
	if limit == 0 || limit > maxEvents {
		return apierrors.NewBadRequest(fmt.Sprintf("limit must be from 1 to %d", maxEvents))
	}
	resource, name, _ := strings.Cut(query.Get("object"), "/")
	events, err := a.Audit.Search(r.Context(), audit.Filter{
		User: query.Get("user"), Verb: query.Get("verb"), Resource: a.pluralOf(resource), Namespace: query.Get("namespace"), Name: name, Limit: int(limit),
	})
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, eventList{metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "EventList"}, events})
}

// pluralOf reads a resource as kubectl does. One that is not known may have been, so it stays as it is.
func (a *API) pluralOf(resource string) string {
	resource, _, _ = strings.Cut(strings.ToLower(resource), ".")
	for _, kind := range a.Kinds.All() {
		if strings.EqualFold(kind.Kind, resource) || slices.Contains(kind.ShortNames, resource) {
			return kind.Plural
		}
	}
	return resource
}
