package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

const (
	defaultChanges = 1000
	maxChanges     = 10_000
	// A page of the log is read this many revisions at a time, and ends once it is this large.
	changesSpan  = 200
	changesBytes = 16 << 20
)

type changeLog struct {
	// Revision is where the next page starts.
	Revision int64    `json:"revision"`
	Changes  []change `json:"changes"`
}

type change struct {
	Revision    int64        `json:"revision"`
	Transaction int64        `json:"transaction"`
	Time        time.Time    `json:"time"`
	Actor       string       `json:"actor"`
	Verb        string       `json:"verb"`
	Resource    string       `json:"resource"`
	Namespace   string       `json:"namespace,omitempty"`
	Name        string       `json:"name"`
	Cause       int64        `json:"cause"`
	Origin      int64        `json:"origin"`
	Object      kinds.Object `json:"object,omitempty"`
}

func number(query url.Values, name string, fallback int64) (int64, error) {
	if !query.Has(name) {
		return fallback, nil
	}
	value, err := strconv.ParseUint(query.Get(name), 10, 62)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%s must be a whole number, not %q", name, query.Get(name)))
	}
	return int64(value), nil
}

// changes serves a page of the log. It holds whole transactions, so it may pass its limit.
func (a *API) changes(w http.ResponseWriter, r *http.Request) error {
	head, err := a.Store.Head(r.Context())
	if err != nil {
		return err
	}
	after, err := number(r.URL.Query(), "after", 0)
	if err != nil {
		return err
	}
	after = cmp.Or(after, head.Floor)
	limit, err := number(r.URL.Query(), "limit", defaultChanges)
	if err != nil {
		return err
	}
	if limit == 0 || limit > maxChanges {
		return apierrors.NewBadRequest(fmt.Sprintf("limit must be from 1 to %d", maxChanges))
	}
	log := changeLog{Revision: after, Changes: []change{}}
	for size := 0; log.Revision < head.Revision && int64(len(log.Changes)) < limit && size < changesBytes; {
		page, err := a.Store.Changes(r.Context(), replica.Root, log.Revision, min(changesSpan, limit-int64(len(log.Changes))))
		if err != nil {
			return err
		}
		if log.Revision < page.Head.Floor {
			return apierrors.NewResourceExpired(fmt.Sprintf("the log no longer reaches back to revision %d: it starts after %d", log.Revision, page.Head.Floor))
		}
		for _, stored := range page.Changes {
			shown, err := a.show(stored)
			if err != nil {
				return err
			}
			log.Changes, size = append(log.Changes, shown), size+len(stored.Body)
		}
		log.Revision = page.Through
	}
	return sendJSON(w, r, http.StatusOK, log)
}

func (a *API) show(stored store.Change) (shown change, err error) {
	shown = change{
		Revision: stored.Revision, Transaction: stored.Transaction, Time: stored.Time.UTC(), Actor: stored.Actor,
		Verb: stored.Verb(), Cause: stored.Cause, Origin: stored.Origin,
	}
	shown.Resource, shown.Namespace, shown.Name = replica.SplitKey(stored.Key)
	if kind := a.Kinds.ByResource(shown.Resource); kind != nil && kind != kinds.Secret {
		shown.Object, err = codec.FromBody(kind, stored.Body, stored.Revision)
	}
	return shown, err
}
