package rest

import (
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/questions"
	"wherry.dev/wherry/services/gateway/replica"
)

// config answers with the settings of every service.
func (a *API) config(w http.ResponseWriter, r *http.Request) error {
	nodes, err := replica.Select[*corev1.Node](r.Context(), a.Replica, replica.Selection{Kind: kinds.Node})
	if err != nil {
		return err
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return sendJSON(w, r, http.StatusOK, map[string][]*questions.Settings{"services": a.Desk.Settings(r.Context(), names)})
}

func (a *API) nodeRules(w http.ResponseWriter, r *http.Request) error {
	name := chi.URLParam(r, "name")
	switch node, err := replica.Find[*corev1.Node](r.Context(), a.Replica, kinds.Node, "", name); {
	case err != nil:
		return err
	case node == nil:
		return apierrors.NewNotFound(kinds.Node.GroupResource(), name)
	}
	rules, err := a.Desk.Rules(r.Context(), name)
	if err != nil {
		return err
	}
	encoded := make([]json.RawMessage, len(rules))
	for i, rule := range rules {
		if encoded[i], err = (protojson.MarshalOptions{EmitUnpopulated: true}).Marshal(rule); err != nil {
			return err
		}
	}
	return sendJSON(w, r, http.StatusOK, map[string][]json.RawMessage{"rules": encoded})
}
