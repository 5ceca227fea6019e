// Package replica is a gateway's copy of the store, in memory. It follows the whole log in order,
// whichever gateway wrote it, and serves every read and watch.
package replica

import (
	"context"
	"sync"
	"sync/atomic"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/service"
)

// Observer sees the log go by. Its methods run while the replica stands still, so they must be
// quick, and must not call it.
type Observer interface {
	// Observe is given each transaction, and the objects just after it.
	Observe(transaction []*Event, now Tables)
	// Reset says that the replica has lost its place, and continues from a revision further on.
	Reset()
}

// Replica is safe for concurrent use.
type Replica struct {
	store *store.Store
	// wake asks Run to check the database.
	wake chan struct{}
	// floor is where Run last saw the log start.
	floor atomic.Int64

	checking  sync.Mutex
	nextCheck *check

	mu        sync.RWMutex
	revision  int64
	started   int64
	resources map[string]*resource
	observers []Observer
	advanced  service.Signal
}

// New returns a replica at the store's current revision. It loads each resource on first use.
func New(ctx context.Context, source *store.Store) (*Replica, error) {
	head, err := source.Head(ctx)
	if err != nil {
		return nil, err
	}
	return &Replica{
		store: source, wake: make(chan struct{}, 1),
		revision: head.Revision, started: head.Revision, resources: map[string]*resource{},
	}, nil
}

// Attach adds an observer.
func (r *Replica) Attach(observer Observer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observers = append(r.observers, observer)
}

// Revision returns how far the replica has followed the log.
func (r *Replica) Revision() int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.revision
}

// Advanced returns a channel that is closed when the replica next moves.
func (r *Replica) Advanced() <-chan struct{} { return r.advanced.Next() }

// Absorb takes consecutive changes that end with a transaction. What it has already is skipped,
// and if others are missing before them, it leaves them all to be read from the log.
func (r *Replica) Absorb(changes []store.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var transaction []*Event
	for i, change := range changes {
		if change.Revision <= r.revision {
			continue
		}
		if change.Revision != r.revision+1 {
			r.poke()
			break
		}
		r.revision = change.Revision
		event := newEvent(change)
		changed := r.resourceLocked(event.Resource)
		changed.record(event)
		changed.changed.Raise()
		transaction = append(transaction, event)
		if i+1 == len(changes) || changes[i+1].Transaction != change.Transaction {
			for _, observer := range r.observers {
				observer.Observe(transaction, Tables{r})
			}
			transaction = nil
		}
	}
	r.advanced.Raise()
}

// reset forgets everything, because the log no longer reaches back to the replica's revision.
func (r *Replica) reset(revision int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if revision <= r.revision {
		return
	}
	r.revision, r.started = revision, revision
	for _, resource := range r.resources {
		resource.objects, resource.recent, resource.size, resource.since = nil, nil, 0, revision
		resource.changed.Raise()
	}
	for _, observer := range r.observers {
		observer.Reset()
	}
	r.advanced.Raise()
}

func (r *Replica) resource(name string) *resource {
	r.mu.RLock()
	known := r.resources[name]
	r.mu.RUnlock()
	if known != nil {
		return known
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resourceLocked(name)
}

func (r *Replica) resourceLocked(name string) *resource {
	if r.resources[name] == nil {
		r.resources[name] = &resource{since: r.started}
	}
	return r.resources[name]
}
