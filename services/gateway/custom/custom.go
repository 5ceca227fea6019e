// Package custom turns CustomResourceDefinitions into kinds. Each gateway derives them from its own
// replica, so a kind is served as soon as its definition is stored.
package custom

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/webhook"
)

// Definitions keeps the registry's custom kinds in step with the stored definitions.
type Definitions struct {
	Pipeline *pipeline.Pipeline
	Webhooks *webhook.Caller

	// current is the revision up to which the registry has followed the definitions.
	current atomic.Int64

	mu    sync.Mutex
	known map[string]entry
}

// entry is one stored definition, and what follows from it.
type entry struct {
	revision, origin int64
	definition       *definition
	// status is what the definition's should be, and resource is nil unless that is Established.
	status   apiextensionsv1.CustomResourceDefinitionStatus
	resource *resource
}

// Refresh implements pipeline.Definitions. It costs almost nothing if no definition has changed.
func (d *Definitions) Refresh(ctx context.Context) error {
	source := d.Pipeline.Replica
	needed := source.LastChange(kinds.CustomResourceDefinition.Resource())
	if d.current.Load() >= needed {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current.Load() >= needed {
		return nil
	}
	list, err := source.List(ctx, replica.Query{Selection: replica.Selection{Kind: kinds.CustomResourceDefinition}})
	if err != nil {
		return err
	}
	next := map[string]entry{}
	for _, stored := range list.Objects {
		_, _, name := replica.SplitKey(stored.Key)
		e := d.known[name]
		if e.revision != stored.Revision {
			object, err := stored.Decode(kinds.CustomResourceDefinition)
			if err != nil {
				return err
			}
			e.revision, e.origin = stored.Revision, stored.Origin
			e.definition, _ = object.(*definition)
		}
		next[name] = e
	}
	d.known = next
	d.Pipeline.Kinds.Extend(d.settle())
	d.current.Store(list.Revision)
	return nil
}

func (d *Definitions) stored() (all []*definition) {
	for _, e := range d.known {
		all = append(all, e.definition)
	}
	return all
}

// settle gives each entry its status and its resource, and returns all their kinds.
func (d *Definitions) settle() (all []*kinds.Kind) {
	statuses := grantNames(kinds.All, d.stored())
	for _, name := range slices.Sorted(maps.Keys(d.known)) {
		e := d.known[name]
		if e.status = statuses[name]; !established(e.status) {
			e.resource = nil
		} else if !e.resource.serves(e.definition, e.status.AcceptedNames) {
			var err error
			if e.resource, err = compile(e.definition, e.status.AcceptedNames, d.Webhooks); err != nil {
				slog.Error("a custom resource cannot be served", "error", err)
			}
		}
		if d.known[name] = e; e.resource != nil {
			all = append(all, e.resource.Versions()...)
		}
	}
	return all
}

// serves reports whether a resource, which may be nil, is still right for a definition. Keeping
// it keeps its watches open.
func (r *resource) serves(d *definition, granted names) bool {
	return r != nil && r.definition.UID == d.UID && equality.Semantic.DeepEqual(r.names, granted) &&
		(r.definition == d || equality.Semantic.DeepEqual(r.definition.Spec, d.Spec))
}

// Preview implements pipeline.Definitions.
func (d *Definitions) Preview(object kinds.Object) ([]*kinds.Kind, error) {
	staged, _ := object.(*definition)
	d.mu.Lock()
	others := slices.DeleteFunc(d.stored(), func(other *definition) bool { return other.Name == staged.Name })
	d.mu.Unlock()
	status := grantNames(kinds.All, append(others, staged))[staged.Name]
	if !established(status) {
		return nil, nil
	}
	compiled, err := compile(staged, status.AcceptedNames, d.Webhooks)
	if err != nil {
		return nil, err
	}
	return compiled.Versions(), nil
}
