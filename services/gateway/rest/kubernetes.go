package rest

import (
	"net/http"
	"sync"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/streams"
)

// Beyond is what answers the requests that the store cannot.
type Beyond struct {
	Streams *streams.Hub

	cataloguing sync.Mutex
	catalogued  *discovery.Catalog
	// outdated is closed once the kinds have changed since catalogued was made.
	outdated <-chan struct{}
}

// kubernetes serves the paths that depend on which kinds there are.
func (a *API) kubernetes(w http.ResponseWriter, r *http.Request, user auth.User) error {
	where, isResource := auth.ParsePath(r.URL.Path)
	if kind := a.Kinds.ByPath(where.GroupVersionResource); kind == nil || kind.Custom != nil {
		// A kind that is not known may have been defined through another gateway a moment ago.
		if kind == nil {
			if err := a.Replica.Sync(r.Context()); err != nil && isResource {
				return err
			}
		}
		if err := a.Definitions.Refresh(r.Context()); err != nil {
			return err
		}
	}
	if !isResource {
		a.describe(w, r)
		return nil
	}
	c, err := a.resolve(w, r, user, where)
	if err != nil {
		return err
	}
	return c.serve()
}

func (a *API) describe(w http.ResponseWriter, r *http.Request) { a.catalog().ServeHTTP(w, r) }

func (a *API) catalog() *discovery.Catalog {
	a.cataloguing.Lock()
	defer a.cataloguing.Unlock()
	select {
	case <-a.outdated:
		a.catalogued = nil
	default:
	}
	if a.catalogued == nil {
		a.outdated = a.Kinds.Changed()
		a.catalogued = discovery.New(a.Kinds.All())
	}
	return a.catalogued
}
