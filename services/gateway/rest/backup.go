package rest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/backup"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/hosts"
)

// maxRestoreBytes bounds the objects of a backup, which the gateway holds in memory while it restores them.
const maxRestoreBytes = 2 << 30

func (a *API) routeBackup(router chi.Router) {
	router.Post("/backup", a.administered(a.backUp))
	router.Post("/backup/volume", a.administered(a.backUpVolume))
	router.Post("/restore", a.administered(a.restore))
	router.Post("/restore/volume", a.administered(a.restoreVolume))
}

// administered is for a route that gives away everything, and so takes every right.
func (a *API) administered(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return a.authenticated(a.upfront(func(w http.ResponseWriter, r *http.Request, user auth.User) error {
		allowed, _, err := a.Authorizer.Decide(r.Context(), user, auth.Action{Verb: "*", GroupResource: schema.GroupResource{Group: "*", Resource: "*"}})
		if err != nil {
			return err
		}
		if !allowed {
			return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("User %q cannot use %s, which takes the role cluster-admin", user.Name, r.URL.Path))
		}
		return serve(w, r)
	}))
}

func (a *API) backUp(w http.ResponseWriter, r *http.Request) error {
	header, records, err := a.Recovery.Backup(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/jsonl")
	_ = backup.WriteObjects(w, header, records) // A reader notices that some are missing.
	return nil
}

func (a *API) restore(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxRestoreBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a backup can have %d GiB of objects", maxRestoreBytes>>30))
	}
	report, err := a.Recovery.Restore(r.Context(), http.MaxBytesReader(w, r.Body, maxRestoreBytes), r.URL.Query().Has("dryRun"))
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, report)
}

// keeperOf returns a node that can reach the volume which a request names.
func (a *API) keeperOf(r *http.Request) (string, error) {
	engine := cmp.Or(r.URL.Query().Get("engine"), hosts.ServerEngine)
	nodes, err := replica.Select[*corev1.Node](r.Context(), a.Replica, replica.Selection{Kind: kinds.Node})
	if err != nil {
		return "", err
	}
	for _, node := range nodes {
		if node.Labels[dockervolume.EngineLabel] == engine && a.Streams.Connected(node.Name) {
			return node.Name, nil
		}
	}
	return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no node with the label %s=%s is connected", dockervolume.EngineLabel, engine))
}

// begun notes whether anything has been written.
type begun struct {
	io.Writer
	written bool
}

func (b *begun) Write(data []byte) (int, error) {
	b.written = true
	return b.Writer.Write(data)
}

func (a *API) backUpVolume(w http.ResponseWriter, r *http.Request) error {
	node, err := a.keeperOf(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-tar")
	answer := &begun{Writer: w}
	if err = a.Streams.ReadVolume(r.Context(), node, r.URL.Query().Get("handle"), answer); err != nil && answer.written {
		// A part of an archive must not pass for the whole.
		panic(http.ErrAbortHandler)
	}
	return err
}

func (a *API) restoreVolume(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength < 1 {
		return apierrors.NewBadRequest("a volume's archive needs a Content-Length")
	}
	node, err := a.keeperOf(r)
	if err != nil {
		return err
	}
	made, err := a.Streams.WriteVolume(r.Context(), node, r.URL.Query().Get("handle"), r.Body, r.ContentLength)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, map[string]bool{"made": made})
}
