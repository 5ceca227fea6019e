package rest

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/internal/join"
)

type namedNode struct {
	Name string `json:"name"`
}

// routeCluster adds the routes that concern the cluster's own services and nodes.
func (a *API) routeCluster(router chi.Router) {
	router.Get("/config", a.authorized(a.config))
	router.Get("/nodes/{name}/rules", a.authorized(a.nodeRules))
	router.Post("/nodes", a.authenticated(a.upfront(a.addNode)))
	router.Delete("/nodes/{name}", a.authenticated(a.upfront(a.removeNode)))
	router.Post(join.Path, a.authenticated(a.upfront(a.join)))
	a.routeHosts(router)
}

// strictBody reads a small JSON object. An empty body is the zero value.
func strictBody[T any](a *API, w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := a.readBody(w, r, 1<<20)
	if err != nil || len(body) == 0 {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, apierrors.NewBadRequest("the body is not the JSON that " + r.URL.Path + " takes: " + err.Error())
	}
	return value, nil
}

func (a *API) addNode(w http.ResponseWriter, r *http.Request, user auth.User) error {
	asked, err := strictBody[membership.NewNode](a, w, r)
	if err != nil {
		return err
	}
	ctx, cancel := a.lasting(r)
	defer cancel()
	name, err := a.Members.Add(ctx, user, asked)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, namedNode{name})
}

func (a *API) removeNode(w http.ResponseWriter, r *http.Request, user auth.User) error {
	name := chi.URLParam(r, "name")
	if err := a.Members.Remove(r.Context(), user, name, r.URL.Query().Has("dryRun")); err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, namedNode{name})
}

func (a *API) join(w http.ResponseWriter, r *http.Request, user auth.User) error {
	asked, err := strictBody[join.Request](a, w, r)
	if err != nil {
		return err
	}
	answer, err := a.Members.Join(r.Context(), user, asked)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, answer)
}
