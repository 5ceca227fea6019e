// Package cache turns a view of the feed into typed, indexed objects that are read one
// consistent snapshot at a time.
package cache

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
)

const definitions = "customresourcedefinitions.apiextensions.k8s.io"

// Cache is a State that the feed keeps current. Its zero value is ready.
type Cache struct {
	// OnChange, if set before the feed starts, hears of each interval once it has been applied,
	// with no changes if only the revision moved. After a snapshot every object counts as changed.
	// Nobody reads the cache meanwhile, so it must not block.
	OnChange func(*State, []Change)

	mu           sync.RWMutex
	state        State
	metadataOnly map[string]bool
	advanced     service.Signal
	// lastPod is the one that was decoded last. Only the feed uses it.
	lastPod *corev1.Pod
}

// Read calls read with a state that does not move until it returns. It must not block, nor keep
// the state; it may keep objects, which never change.
func (c *Cache) Read(read func(*State)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	read(&c.state)
}

// Advanced returns a channel that is closed when the cache next moves.
func (c *Cache) Advanced() <-chan struct{} { return c.advanced.Next() }

// Reach waits until the cache has followed the log as far as revision. Reach(ctx, 1) waits for
// the first snapshot.
func (c *Cache) Reach(ctx context.Context, revision int64) error {
	for {
		advanced := c.Advanced()
		var reached bool
		c.Read(func(s *State) { reached = s.Revision >= revision })
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Replace makes the cache hold exactly a snapshot.
func (c *Cache) Replace(subscription *wherryv1.Subscription, objects []*wherryv1.Change) error {
	c.metadataOnly = map[string]bool{}
	var resources []Resource
	for _, r := range subscription.GetResources() {
		c.metadataOnly[r.GetName()] = r.GetMetadataOnly()
		resources = append(resources, Resource{r.GetName(), r.GetApiVersion(), r.GetKind(), r.GetNamespaced()})
	}
	changes, err := c.decode(objects)
	if err != nil {
		return err
	}
	present := make(map[Ref]bool, len(changes))
	for _, change := range changes {
		present[change.Ref] = true
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for old := range c.state.Everything() {
		if !present[old.Ref] {
			changes = append(changes, Change{Ref: old.Ref})
		}
	}
	// A definition goes only after its objects. Its kind stays known, as one that has none, so that
	// what they owned is collected even if this snapshot came first.
	for _, old := range c.state.Resources {
		if _, served := c.metadataOnly[old.Name]; !served && !present[Ref{Resource: definitions, Name: old.Name}] {
			resources = append(resources, old)
		}
	}
	c.state.Resources = resources
	c.advance(subscription.GetRevision(), changes)
	return nil
}

// Apply moves the cache through the changes of one interval, atomically, to revision.
func (c *Cache) Apply(revision int64, encoded []*wherryv1.Change) error {
	changes, err := c.decode(encoded)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(revision, changes)
	return nil
}

func (c *Cache) advance(revision int64, changes []Change) {
	made := changes[:0]
	for _, change := range changes {
		if change = c.state.Set(change.Ref, change.After, change.Stamp); change.Latest() != nil {
			made = append(made, change)
		}
	}
	c.state.Revision = revision
	if c.OnChange != nil {
		c.OnChange(&c.state, made)
	}
	c.advanced.Raise()
}

func (c *Cache) decode(encoded []*wherryv1.Change) ([]Change, error) {
	changes := make([]Change, len(encoded))
	for i, e := range encoded {
		ref := Ref{e.GetResource(), e.GetNamespace(), e.GetName()}
		changes[i] = Change{Ref: ref, Stamp: Stamp{e.GetRevision(), e.GetOrigin()}}
		if len(e.GetObject()) == 0 {
			continue
		}
		var object Object = &metav1.PartialObjectMetadata{}
		if construct := constructors[ref.Resource]; construct != nil && !c.metadataOnly[ref.Resource] {
			object = construct()
		}
		if err := object.Unmarshal(e.GetObject()); err != nil {
			return nil, fmt.Errorf("decoding %s at revision %d: %w", ref, e.GetRevision(), err)
		}
		object.SetResourceVersion(strconv.FormatInt(e.GetRevision(), 10))
		if pod, ok := object.(*corev1.Pod); ok {
			borrow(pod, c.lastPod)
			c.lastPod = pod
		}
		changes[i].After = object
	}
	return changes, nil
}
