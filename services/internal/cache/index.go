package cache

// Index finds the objects of one kind by keys of the caller's choosing. A State builds it on
// first use and keeps it current from then on, so declare each once, as a package variable.
type Index[T Object] struct {
	resource string
	by       *indexer
}

// NewIndex declares an index. keys must depend on the object alone.
func NewIndex[T Object](kind Kind[T], keys func(T) []string) Index[T] {
	return Index[T]{kind.Resource, &indexer{func(object Object) []string {
		if whole, ok := object.(T); ok {
			return keys(whole)
		}
		return nil
	}}}
}

// Lookup returns the objects that have key, in the order of namespace and name.
func (i Index[T]) Lookup(s *State, key string) []T { return typed[T](s.lookup(i.resource, i.by, key)) }

type indexer struct{ keys func(Object) []string }

var (
	byNamespace = &indexer{func(object Object) []string { return []string{object.GetNamespace()} }}
	byUID       = &indexer{func(object Object) []string { return []string{string(object.GetUID())} }}
	byOwner     = &indexer{func(object Object) (keys []string) {
		for _, owner := range object.GetOwnerReferences() {
			keys = append(keys, string(owner.UID))
		}
		return keys
	}}
	byLabel = &indexer{func(object Object) (keys []string) {
		for name, value := range object.GetLabels() {
			keys = append(keys, labelKey(object.GetNamespace(), name, value))
		}
		return keys
	}}
)

func labelKey(namespace, name, value string) string { return namespace + " " + name + "=" + value }

// postings is one built index: the objects under each key.
type postings map[string]map[Ref]struct{}

func (p postings) add(keys []string, ref Ref) {
	for _, key := range keys {
		if p[key] == nil {
			p[key] = map[Ref]struct{}{}
		}
		p[key][ref] = struct{}{}
	}
}

func (p postings) remove(keys []string, ref Ref) {
	for _, key := range keys {
		delete(p[key], ref)
		if len(p[key]) == 0 {
			delete(p, key)
		}
	}
}
