// Package registry finds a kind by any of its names. Beside the built-in kinds it holds those that
// come and go while the gateway runs.
package registry

import (
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/internal/service"
)

// Registry holds the kinds that the gateway serves. A lookup that finds none returns nil.
type Registry struct {
	builtIn []*kinds.Kind
	current atomic.Pointer[index]
	changed service.Signal
}

type index struct {
	added, all, stored []*kinds.Kind
	byResource         map[string]*kinds.Kind
	byPath             map[schema.GroupVersionResource]*kinds.Kind
	byType             map[schema.GroupVersionKind]*kinds.Kind
}

// New returns a registry of the built-in kinds.
func New(builtIn []*kinds.Kind) *Registry {
	r := &Registry{builtIn: builtIn}
	r.Extend(nil)
	return r
}

// Extend replaces the kinds that are not built in. Each resource's stored version comes first.
func (r *Registry) Extend(added []*kinds.Kind) {
	if current := r.current.Load(); current != nil && slices.Equal(current.added, added) {
		return
	}
	next := &index{
		added:      added,
		byResource: map[string]*kinds.Kind{},
		byPath:     map[schema.GroupVersionResource]*kinds.Kind{},
		byType:     map[schema.GroupVersionKind]*kinds.Kind{},
	}
	for _, kind := range slices.Concat(r.builtIn, added) {
		if kind.Custom == nil || kind.Custom.Served() {
			next.all = append(next.all, kind)
			next.byPath[kind.GroupVersion().WithResource(kind.Plural)] = kind
			next.byType[kind.GroupVersionKind] = kind
		}
		if kind.Stored == nil && kind.Transient == nil && next.byResource[kind.Resource()] == nil {
			next.byResource[kind.Resource()] = kind
			next.stored = append(next.stored, kind)
		}
	}
	r.current.Store(next)
	r.changed.Raise()
}

// Changed returns a channel that is closed when the kinds next change.
func (r *Registry) Changed() <-chan struct{} { return r.changed.Next() }

// All returns every kind that is served.
func (r *Registry) All() []*kinds.Kind { return r.current.Load().all }

// Stored returns one kind for each resource in the store.
func (r *Registry) Stored() []*kinds.Kind { return r.current.Load().stored }

// ByResource finds the kind behind a name such as "deployments.apps".
func (r *Registry) ByResource(resource string) *kinds.Kind {
	return r.current.Load().byResource[resource]
}

// ByPath finds the kind that a URL names.
func (r *Registry) ByPath(path schema.GroupVersionResource) *kinds.Kind {
	return r.current.Load().byPath[path]
}

// ByType finds the kind that a document names.
func (r *Registry) ByType(name schema.GroupVersionKind) *kinds.Kind {
	return r.current.Load().byType[name]
}
