// Package aggregation acts on APIServices: it hands the requests for a version of a group to the
// server that has registered for it, and keeps track of whether that server answers.
package aggregation

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/reach"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/service"
)

type apiService = registrationv1.APIService

// Aggregator follows the stored APIServices. Each gateway has its own.
type Aggregator struct {
	Pipeline *pipeline.Pipeline
	Dialer   *reach.Dialer
	Identity *Identity

	// current is the revision up to which servers follows the APIServices.
	current atomic.Int64
	changed service.Signal

	mu      sync.Mutex
	servers map[schema.GroupVersion]*Server
}

// Changed returns a channel that is closed when Extensions may next have changed.
func (a *Aggregator) Changed() <-chan struct{} { return a.changed.Next() }

// Extensions returns what the servers last said of themselves. It never waits for one.
func (a *Aggregator) Extensions() (all []discovery.Extension) {
	for _, server := range a.all() {
		all = append(all, *server.described.Load())
	}
	return all
}

func (a *Aggregator) all() []*Server {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.servers))
}

// ServerOf returns the server that a request is for, or nil if it is for the gateway.
func (a *Aggregator) ServerOf(r *http.Request) *Server {
	parts := strings.SplitN(strings.TrimPrefix(r.URL.Path, openAPIPath), "/", 5)
	if len(parts) < 4 || parts[0] != "" || parts[1] != "apis" {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.servers[schema.GroupVersion{Group: parts[2], Version: parts[3]}]
}

// Refresh catches up with the replica. It costs almost nothing if no APIService has changed.
func (a *Aggregator) Refresh(ctx context.Context) error {
	source := a.Pipeline.Replica
	needed := source.LastChange(kinds.APIService.Resource())
	if a.current.Load() >= needed {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current.Load() >= needed {
		return nil
	}
	stored, err := replica.Select[*apiService](ctx, source, replica.Selection{Kind: kinds.APIService})
	if err != nil {
		return err
	}
	next := map[schema.GroupVersion]*Server{}
	for _, registered := range stored {
		// The cluster's own services depend on the built-in versions, so those are never handed over.
		if gv := versionOf(registered); registered.Spec.Service != nil && !builtIn(gv) {
			if next[gv] = a.servers[gv]; !next[gv].serves(registered) {
				next[gv] = a.newServer(registered)
			}
			next[gv].registered.Store(registered)
		}
	}
	for gv, server := range a.servers {
		if next[gv] != server {
			close(server.retired)
		}
	}
	if !maps.Equal(a.servers, next) {
		a.servers = next
		a.changed.Raise()
	}
	a.current.Store(needed)
	return nil
}

func versionOf(s *apiService) schema.GroupVersion {
	return schema.GroupVersion{Group: s.Spec.Group, Version: s.Spec.Version}
}

func builtIn(gv schema.GroupVersion) bool {
	return slices.ContainsFunc(kinds.All, func(kind *kinds.Kind) bool { return kind.GroupVersion() == gv })
}

// write commits what the gateway does on its own account.
func (a *Aggregator) write(ctx context.Context, work func(*pipeline.Tx) error) error {
	_, err := a.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, work)
	return err
}

func targetOf(name string) pipeline.Target {
	return pipeline.Target{Kind: kinds.APIService, Name: name, Manager: auth.GatewayManager}
}
