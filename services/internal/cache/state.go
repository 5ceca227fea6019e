package cache

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Ref names an object, whether or not it exists.
type Ref struct {
	Resource, Namespace, Name string
}

func (r Ref) String() string { return path.Join(r.Resource, r.Namespace, r.Name) }

// Compare orders by resource, namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Resource, other.Resource), cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

// Stamp identifies a change, and the user's transaction that it serves.
type Stamp struct {
	Revision, Origin int64
}

// Newest returns the stamp that should count as the cause of what follows both: the one with the
// newest origin, so that an edit wins over the echoes of an earlier one, then the newest revision.
func Newest(a, b Stamp) Stamp {
	if cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Revision, b.Revision)) >= 0 {
		return a
	}
	return b
}

// Change is one step of one object. Before is nil for a new object, and After for a deleted one.
type Change struct {
	Ref
	Stamp
	Before, After Object
}

// Latest returns the object after the change or, if it was deleted, before.
func (c Change) Latest() Object {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Resource describes one of the resources in a view.
type Resource struct {
	Name, APIVersion, Kind string
	Namespaced             bool
}

// State is a view's objects at one revision. Its zero value is empty and ready, which is where
// the test of a plan starts.
type State struct {
	// Revision is how far the state has followed the log.
	Revision int64
	// Resources are the resources that the view carries, and those that have been deleted from it.
	Resources []Resource

	tables map[string]*table
	// indexing lets concurrent readers build an index.
	indexing sync.Mutex
}

type table struct {
	entries map[Ref]entry
	indexes map[*indexer]postings
}

type entry struct {
	object Object
	stamp  Stamp
}

// Set stores an object, or removes it if object is nil, and returns the change that this was.
func (s *State) Set(ref Ref, object Object, stamp Stamp) Change {
	t := s.tables[ref.Resource]
	if t == nil {
		if s.tables == nil {
			s.tables = map[string]*table{}
		}
		t = &table{entries: map[Ref]entry{}, indexes: map[*indexer]postings{}}
		s.tables[ref.Resource] = t
	}
	before := t.entries[ref].object
	for by, index := range t.indexes {
		if before != nil {
			index.remove(by.keys(before), ref)
		}
		if object != nil {
			index.add(by.keys(object), ref)
		}
	}
	if object == nil {
		delete(t.entries, ref)
	} else {
		t.entries[ref] = entry{object, stamp}
	}
	return Change{Ref: ref, Stamp: stamp, Before: before, After: object}
}

// Get returns an object of any kind, or nil.
func (s *State) Get(ref Ref) Object { return s.entry(ref).object }

// Stamp returns the last change of an object, or the zero Stamp if it does not exist.
func (s *State) Stamp(ref Ref) Stamp { return s.entry(ref).stamp }

func (s *State) entry(ref Ref) entry {
	if t := s.tables[ref.Resource]; t != nil {
		return t.entries[ref]
	}
	return entry{}
}

// Everything yields each object as the change that would have created it, in no given order.
func (s *State) Everything() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, t := range s.tables {
			for ref, e := range t.entries {
				if !yield(Change{Ref: ref, Stamp: e.stamp, After: e.object}) {
					return
				}
			}
		}
	}
}

// Dependents returns the objects of every kind that name owner among their ownerReferences.
func (s *State) Dependents(owner types.UID) []Ref { return s.across(byOwner, string(owner)) }

// Has reports whether any namespace has an object of a resource with this UID.
func (s *State) Has(resource string, uid types.UID) bool {
	return len(s.lookup(resource, byUID, string(uid))) > 0
}

// Contents returns the objects of every kind in a namespace.
func (s *State) Contents(namespace string) []Ref { return s.across(byNamespace, namespace) }

func (s *State) across(by *indexer, key string) []Ref {
	var refs []Ref
	for _, t := range s.tables {
		refs = slices.AppendSeq(refs, maps.Keys(s.index(t, by)[key]))
	}
	slices.SortFunc(refs, Ref.Compare)
	return refs
}

func (s *State) all(resource string) []Object {
	t := s.tables[resource]
	if t == nil {
		return nil
	}
	return t.sorted(maps.Keys(t.entries))
}

func (s *State) lookup(resource string, by *indexer, key string) []Object {
	t := s.tables[resource]
	if t == nil {
		return nil
	}
	return t.sorted(maps.Keys(s.index(t, by)[key]))
}

func (s *State) index(t *table, by *indexer) postings {
	s.indexing.Lock()
	defer s.indexing.Unlock()
	index := t.indexes[by]
	if index == nil {
		index = postings{}
		for ref, e := range t.entries {
			index.add(by.keys(e.object), ref)
		}
		t.indexes[by] = index
	}
	return index
}

func (t *table) sorted(refs iter.Seq[Ref]) []Object {
	var objects []Object
	for _, ref := range slices.SortedFunc(refs, Ref.Compare) {
		objects = append(objects, t.entries[ref].object)
	}
	return objects
}
