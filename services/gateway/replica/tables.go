package replica

import (
	"context"
	"iter"
	"slices"
	"sync"

	"wherry.dev/wherry/services/gateway/store"
)

// Tables reads the replica while it stands still. It is valid only during the call that it is
// passed to, and shows only the resources that have been loaded.
type Tables struct{ replica *Replica }

// Revision returns the revision that the tables are at.
func (t Tables) Revision() int64 { return t.replica.revision }

// Get returns the object at a key, or nil.
func (t Tables) Get(key string) *Object {
	resource, _, _ := SplitKey(key)
	if objects := t.objects(resource); objects != nil {
		object, _ := objects.Get(probe(key))
		return object
	}
	return nil
}

// Objects yields a resource's objects in key order, within a namespace if one is given.
func (t Tables) Objects(resource, namespace string) iter.Seq[*Object] {
	prefix := Prefix(resource, namespace)
	return between(t.objects(resource), prefix, store.PrefixEnd(prefix))
}

func (t Tables) objects(resource string) *tree {
	if known := t.replica.resources[resource]; known != nil {
		return known.objects
	}
	return nil
}

func between(objects *tree, from, until string) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		if objects != nil {
			objects.AscendRange(probe(from), probe(until), yield)
		}
	}
}

// Inspect calls inspect with the given resources loaded. It does not Sync.
func (r *Replica) Inspect(ctx context.Context, resources []string, inspect func(Tables)) error {
	return r.holding(ctx, r.mu.RLocker(), resources, inspect)
}

// holding is Inspect under a lock of the caller's choice.
func (r *Replica) holding(ctx context.Context, lock sync.Locker, resources []string, inspect func(Tables)) error {
	for {
		lock.Lock()
		missing := slices.IndexFunc(resources, func(name string) bool { return Tables{r}.objects(name) == nil })
		if missing < 0 {
			defer lock.Unlock()
			inspect(Tables{r})
			return nil
		}
		lock.Unlock()
		if err := r.load(ctx, resources[missing]); err != nil {
			return err
		}
	}
}

// Get returns the object at a key as the replica has it now, or nil. It does not Sync.
func (r *Replica) Get(ctx context.Context, key string) (object *Object, err error) {
	resource, _, _ := SplitKey(key)
	err = r.Inspect(ctx, []string{resource}, func(t Tables) { object = t.Get(key) })
	return object, err
}

// load reads a resource from the store, and brings it to the replica's revision. If the events
// for that have just left memory, it does nothing, and the caller asks again.
func (r *Replica) load(ctx context.Context, name string) error {
	target := r.resource(name)
	target.loading.Lock()
	defer target.loading.Unlock()
	r.mu.RLock()
	loaded := target.objects != nil
	r.mu.RUnlock()
	if loaded {
		return nil
	}

	records, revision, err := r.store.Load(ctx, Prefix(name, ""))
	if err != nil {
		return err
	}
	objects := newTree()
	for _, record := range records {
		objects.ReplaceOrInsert(&Object{Record: record})
	}
	if err := r.Reach(ctx, revision); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if since, ok := target.after(revision); ok {
		for _, event := range since {
			move(objects, event.Key, event.After)
		}
		target.objects = objects
	}
	return nil
}
