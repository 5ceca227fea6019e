package rest

import (
	"log/slog"
	"net/http"

	"github.com/go-chi/chi/v5"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/internal/join"
)

// routeHosts adds the routes by which another host joins.
func (a *API) routeHosts(router chi.Router) {
	router.Post("/hosts", a.authenticated(a.upfront(a.inviteHost)))
	router.Get(join.ImagesPath, a.authenticated(a.upfront(a.guestImages)))
	router.Get(join.TermsPath, a.authenticated(a.upfront(a.guestTerms)))
	router.Get(join.ReadyPath, a.authenticated(a.upfront(a.awaitGuest)))
}

func (a *API) inviteHost(w http.ResponseWriter, r *http.Request, user auth.User) error {
	asked, err := strictBody[membership.NewHost](a, w, r)
	if err != nil {
		return err
	}
	invitation, err := a.Members.Invite(r.Context(), user, asked)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, invitation)
}

func (a *API) guestImages(w http.ResponseWriter, r *http.Request, user auth.User) error {
	write, err := a.Members.Images(r.Context(), user)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-tar")
	if err := write(w); err != nil {
		slog.Warn("could not send a host its images", "user", user.Name, "error", err)
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (a *API) guestTerms(w http.ResponseWriter, r *http.Request, user auth.User) error {
	terms, err := a.Members.Terms(r.Context(), user)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, terms)
}

func (a *API) awaitGuest(w http.ResponseWriter, r *http.Request, user auth.User) error {
	ctx, cancel := a.lasting(r)
	defer cancel()
	name, err := a.Members.AwaitGuest(ctx, user)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, namedNode{name})
}
