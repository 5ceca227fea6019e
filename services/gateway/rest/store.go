package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

const keysPerPage = 5000

type keyPage struct {
	Keys []store.Entry `json:"keys"`
	// More says to ask again, after the last key.
	More bool `json:"more"`
}

type storedObject struct {
	Key      string `json:"key"`
	Revision int64  `json:"revision"`
	Origin   int64  `json:"origin"`
	// Object is absent for a key that holds none, such as a leader's term.
	Object kinds.Object `json:"object,omitempty"`
}

func (a *API) storeKeys(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	prefix := strings.TrimSuffix(cmp.Or(query.Get("prefix"), replica.Root), "/") + "/"
	keys, err := a.Store.Keys(r.Context(), prefix, query.Get("after"), keysPerPage)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, keyPage{append([]store.Entry{}, keys...), len(keys) == keysPerPage})
}

func (a *API) storeObject(w http.ResponseWriter, r *http.Request) error {
	key := r.URL.Query().Get("key")
	record, found, err := a.Store.Get(r.Context(), key)
	if err != nil {
		return err
	}
	if !found {
		return failure(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf("nothing is stored at %q; a key reads /registry/RESOURCE/NAMESPACE/NAME", key))
	}
	answer := storedObject{Key: key, Revision: record.Revision, Origin: record.Origin}
	resource, _, _ := replica.SplitKey(key)
	if kind := a.Kinds.ByResource(resource); kind != nil {
		if answer.Object, err = (&replica.Object{Record: record}).Decode(kind); err != nil {
			return err
		}
	}
	return sendJSON(w, r, http.StatusOK, answer)
}

func (a *API) storeStats(w http.ResponseWriter, r *http.Request) error {
	stats, err := a.Store.Stats(r.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, stats)
}

// compactStore drops the log up to a revision, or all of it, and answers with what is left.
func (a *API) compactStore(w http.ResponseWriter, r *http.Request) error {
	if err := a.Replica.Sync(r.Context()); err != nil {
		return err
	}
	current := a.Replica.Revision()
	through, err := number(r.URL.Query(), "through", current)
	if err != nil {
		return err
	}
	if through > current {
		return apierrors.NewBadRequest(fmt.Sprintf("revision %d has not happened yet: the store is at %d", through, current))
	}
	if err := cmp.Or(a.Store.Compact(r.Context(), through), a.Replica.Sync(r.Context())); err != nil {
		return err
	}
	return a.storeStats(w, r)
}
