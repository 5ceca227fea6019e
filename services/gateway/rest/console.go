package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/overview"
	"wherry.dev/wherry/services/internal/console"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// overviewLife ends a followed overview, so that its reader's credential and roles are looked at again.
	overviewLife = 30 * time.Second
	// overviewPace is the least time between two overviews.
	overviewPace = 200 * time.Millisecond
)

// Console is how the gateway's console is reached.
type Console struct {
	Sessions *console.Sessions
	// Address is where it appears on the host, or empty if the gateway does not know.
	Address string
}

func (a *API) consoleLink(w http.ResponseWriter, r *http.Request, _ auth.User) error {
	var link struct {
		URL string `json:"url,omitempty"`
	}
	if a.Console.Address != "" {
		link.URL = a.Console.Sessions.Link(a.Console.Address, console.CredentialOf(r))
	}
	return sendJSON(w, r, http.StatusOK, link)
}

// overview answers with a line of JSON and, with ?follow, with another whenever that would differ.
func (a *API) overview(w http.ResponseWriter, r *http.Request, user auth.User) error {
	s, err := a.subjectOf(r)
	if err != nil {
		return err
	}
	if err := a.Replica.Sync(r.Context()); err != nil {
		return err
	}
	ctx, cancel := a.lasting(r)
	defer cancel()
	defer time.AfterFunc(overviewLife, cancel).Stop()
	w.Header().Set("Content-Type", "application/json")
	for sent := []byte(nil); ; {
		revision := a.Replica.Revision()
		current, err := overview.Read(ctx, a.Replica, a.Authorizer, user, s.namespace)
		if err != nil && sent != nil {
			return nil // The answer has begun. The reader asks again, and is told then.
		} else if err != nil {
			return err
		}
		if line, _ := json.Marshal(current); !bytes.Equal(line, sent) {
			_, _ = w.Write(append(line, '\n'))
			_, sent = http.NewResponseController(w).Flush(), line
		}
		limits.Linger(ctx)
		if !r.URL.Query().Has("follow") || !service.Pause(ctx, overviewPace) || !a.awaitChange(ctx, revision, overview.Resources()) {
			return nil
		}
	}
}

// awaitChange reports false if ctx ended before any of the resources changed after a revision.
func (a *API) awaitChange(ctx context.Context, revision int64, resources []string) bool {
	for {
		advanced := a.Replica.Advanced()
		if a.Replica.LastChange(resources...) > revision {
			return true
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return false
		}
	}
}
