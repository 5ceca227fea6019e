package rest

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"wherry.dev/wherry/services/gateway/aggregation"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/gateway/questions"
	"wherry.dev/wherry/services/gateway/reach"
	"wherry.dev/wherry/services/gateway/streams"
)

// Beyond is what answers the requests that the store cannot.
type Beyond struct {
	Streams    *streams.Hub
	Dialer     *reach.Dialer
	Aggregator *aggregation.Aggregator
	Desk       *questions.Desk
	Members    *membership.Members

	cataloguing sync.Mutex
	catalogued  *discovery.Catalog
	// These are closed once what catalogued was made from has changed.
	kindsChanged, extensionsChanged <-chan struct{}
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
		if err := cmp.Or(a.Definitions.Refresh(r.Context()), a.Aggregator.Refresh(r.Context())); err != nil {
			return err
		}
		if server := a.Aggregator.ServerOf(r); server != nil && (isResource || server.DescribedAt(r.URL.Path)) {
			return a.handOver(w, r, user, server)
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

func (a *API) handOver(w http.ResponseWriter, r *http.Request, user auth.User, server *aggregation.Server) error {
	ctx, cancel := a.lasting(r)
	defer cancel()
	return server.Serve(w, r.WithContext(ctx), user)
}

func (a *API) describe(w http.ResponseWriter, r *http.Request) { a.catalog().ServeHTTP(w, r) }

func (a *API) catalog() *discovery.Catalog {
	a.cataloguing.Lock()
	defer a.cataloguing.Unlock()
	select {
	case <-a.kindsChanged:
		a.catalogued = nil
	case <-a.extensionsChanged:
		a.catalogued = nil
	default:
	}
	if a.catalogued == nil {
		a.kindsChanged, a.extensionsChanged = a.Kinds.Changed(), a.Aggregator.Changed()
		extensions := a.Aggregator.Extensions()
		a.catalogued = discovery.New(slices.Concat(a.Kinds.All(), ownMetrics(extensions)), extensions...)
	}
	return a.catalogued
}
