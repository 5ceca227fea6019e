package custom

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
)

const (
	retryAfter        = time.Second
	deletionsInFlight = 64
)

// Run records each definition's status, and empties those that are being deleted, until ctx ends.
// Every gateway does so: each write is guarded, and they all want the same.
func (d *Definitions) Run(ctx context.Context) {
	source := d.Pipeline.Replica
	for {
		changed, advanced := source.Changed(kinds.CustomResourceDefinition.Resource()), source.Advanced()
		emptying, err := d.keep(ctx)
		if !emptying || err != nil {
			advanced = nil
		}
		var retry <-chan time.Time
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not look after the custom resource definitions", "error", err)
			retry = time.After(retryAfter)
		}
		select {
		case <-changed:
		case <-advanced:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// keep reports whether a definition is still waiting for its objects to go.
func (d *Definitions) keep(ctx context.Context) (emptying bool, err error) {
	if err := d.Refresh(ctx); err != nil {
		return false, err
	}
	d.mu.Lock()
	entries := slices.Collect(maps.Values(d.known))
	d.mu.Unlock()
	for _, e := range entries {
		var failure error
		switch {
		case !equality.Semantic.DeepEqual(e.status, e.definition.Status):
			failure = d.edit(ctx, e, "status", func(next *definition) { next.Status = e.status })
		case e.definition.DeletionTimestamp != nil && slices.Contains(e.definition.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer):
			emptying, failure = true, d.empty(ctx, e)
		}
		err = errors.Join(err, failure)
	}
	return emptying, err
}

// react makes a write that follows from a definition. Being overtaken by another change is no failure.
func (d *Definitions) react(ctx context.Context, e entry, target pipeline.Target, write func(*pipeline.Tx, pipeline.Target) (pipeline.Result, error)) error {
	target.Manager, target.Cause, target.Origin = auth.GatewayManager, e.revision, e.origin
	_, err := d.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, func(tx *pipeline.Tx) error {
		_, err := write(tx, target)
		return err
	})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (d *Definitions) edit(ctx context.Context, e entry, subresource string, change func(*definition)) error {
	next := e.definition.DeepCopy()
	change(next)
	target := pipeline.Target{Kind: kinds.CustomResourceDefinition, Name: next.Name, Subresource: subresource}
	return d.react(ctx, e, target, func(tx *pipeline.Tx, target pipeline.Target) (pipeline.Result, error) { return tx.Update(target, next) })
}

// empty deletes a definition's objects, and lets it go once there are none. No more can come,
// because a creation is guarded by the definition's revision.
func (d *Definitions) empty(ctx context.Context, e entry) (err error) {
	var left replica.List
	if e.resource != nil {
		if left, err = d.Pipeline.Replica.List(ctx, replica.Query{Selection: replica.Selection{Kind: e.resource.versions[0].kind}}); err != nil {
			return err
		}
	}
	if len(left.Objects) == 0 {
		return d.edit(ctx, e, "", func(next *definition) {
			next.Finalizers = slices.DeleteFunc(next.Finalizers, func(name string) bool { return name == apiextensionsv1.CustomResourceCleanupFinalizer })
		})
	}
	var group errgroup.Group
	group.SetLimit(deletionsInFlight)
	for _, stored := range left.Objects {
		group.Go(func() error {
			metadata, err := stored.Metadata()
			if err != nil || metadata.DeletionTimestamp != nil {
				return err
			}
			target := pipeline.Target{Kind: e.resource.versions[0].kind, Namespace: metadata.Namespace, Name: metadata.Name}
			return d.react(ctx, e, target, func(tx *pipeline.Tx, target pipeline.Target) (pipeline.Result, error) {
				return tx.Delete(target, *metav1.NewPreconditionDeleteOptions(string(metadata.UID)))
			})
		})
	}
	return group.Wait()
}
