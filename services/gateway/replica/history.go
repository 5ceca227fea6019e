package replica

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Brief reports whether a kind's changes leave the log within minutes. Heartbeats would
// otherwise push out all other history.
func Brief(kind *kinds.Kind) bool { return kind == kinds.Lease }

// Changed returns a channel that is closed when a resource next changes.
func (r *Replica) Changed(resource string) <-chan struct{} {
	return r.resource(resource).changed.Next()
}

// LastChange returns a revision after which none of the resources has changed.
func (r *Replica) LastChange(resources ...string) int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	last := r.started
	for _, name := range resources {
		if known := r.resources[name]; known != nil {
			last = max(last, known.lastChange())
		}
	}
	return last
}

// Events returns the next events of a kind after a revision, from memory or else from the log, and
// the revision that they cover up to. more says that there may be others already.
func (r *Replica) Events(ctx context.Context, kind *kinds.Kind, after int64) (events []*Event, through int64, more bool, err error) {
	source := r.resource(kind.Resource())
	r.mu.RLock()
	events, inMemory := source.after(after)
	through = max(after, r.revision)
	r.mu.RUnlock()
	if inMemory {
		return events, through, false, nil
	}

	page, err := r.store.Changes(ctx, Prefix(kind.Resource(), ""), after, span)
	if err != nil {
		return nil, 0, false, err
	}
	floor := page.Head.Floor
	if Brief(kind) {
		floor = page.Head.BriefFloor
	}
	if after < floor {
		return nil, 0, false, tooOld(after, floor)
	}
	for _, change := range page.Changes {
		events = append(events, newEvent(change))
	}
	return events, page.Through, true, nil
}

func tooOld(revision, floor int64) error {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", revision, floor))
}

// rewind undoes in objects, which are at the revision from, every change after the revision to.
func (r *Replica) rewind(ctx context.Context, kind *kinds.Kind, objects *tree, from, to int64) error {
	var undo []*Event
	for cursor := to; cursor < from; {
		events, through, _, err := r.Events(ctx, kind, cursor)
		if err != nil {
			return err
		}
		undo, cursor = append(undo, events...), through
	}
	for _, event := range slices.Backward(undo) {
		if event.Revision <= from {
			move(objects, event.Key, event.Before)
		}
	}
	return nil
}
