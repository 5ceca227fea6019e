package replica

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/google/btree"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/service"
)

// A resource's recent events stay in memory this long, or up to this size. Older ones are read
// from the log.
const (
	recentAge   = time.Minute
	recentBytes = 16 << 20
	// freshEvents is how many of the newest keep what they were encoded as, which is more than one commit makes.
	freshEvents = 1024
)

type tree = btree.BTreeG[*Object]

func newTree() *tree { return btree.NewG(32, func(a, b *Object) bool { return a.Key < b.Key }) }

func probe(key string) *Object { return &Object{Record: store.Record{Key: key}} }

// resource is what the replica holds of one resource. The replica's lock guards it.
type resource struct {
	// objects is nil until somebody needs them.
	objects *tree
	// loading lets one caller load the objects while the others wait.
	loading sync.Mutex

	// recent has every event after the revision since.
	recent []*Event
	since  int64
	size   int

	changed service.Signal
}

func (r *resource) record(event *Event) {
	if r.objects != nil {
		// The stored object is the same as the event's own, and may know its attributes already.
		if before := move(r.objects, event.Key, event.After); before != nil {
			event.Before = before
		}
	}
	event.encodings.Store(new(encodings))
	r.recent = append(r.recent, event)
	if past := len(r.recent) - freshEvents; past > 0 {
		r.recent[past-1].encodings.Store(nil)
	}
	r.size += event.size()
	r.forget(func(*Event) bool { return r.size > recentBytes })
}

// move sets a key to object, or removes it if that is nil, and returns what it held.
func move(objects *tree, key string, object *Object) (before *Object) {
	if object == nil {
		before, _ = objects.Delete(probe(key))
	} else {
		before, _ = objects.ReplaceOrInsert(object)
	}
	return before
}

// forget drops events from the old end for as long as old says so.
func (r *resource) forget(old func(*Event) bool) {
	for len(r.recent) > 0 && old(r.recent[0]) {
		r.since = r.recent[0].Revision
		r.size -= r.recent[0].size()
		r.recent[0] = nil
		r.recent = r.recent[1:]
	}
}

// after returns the events after a revision, and false if some of them are no longer in memory.
func (r *resource) after(revision int64) ([]*Event, bool) {
	if revision < r.since {
		return nil, false
	}
	first := sort.Search(len(r.recent), func(i int) bool { return r.recent[i].Revision > revision })
	return slices.Clone(r.recent[first:]), true
}

// lastChange returns a revision after which the resource has not changed.
func (r *resource) lastChange() int64 {
	if len(r.recent) == 0 {
		return r.since
	}
	return r.recent[len(r.recent)-1].Revision
}
