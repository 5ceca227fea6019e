package why

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/why/rules"
)

// library reads each kind once, and decodes no more than is asked for. It keeps its first error, and
// goes on with empty values.
type library struct {
	ctx     context.Context
	replica *replica.Replica
	may     func(auth.Action) bool
	err     error
	lists   map[place][]*entry
	broods  map[place]map[types.UID][]*entry
	entries map[string]*entry
}

// place is one kind in one namespace, or in all.
type place struct {
	kind      *kinds.Kind
	namespace string
}

// entry is a stored object, whether or not the caller may read it.
type entry struct {
	place
	name     string
	stored   *replica.Object
	metadata *metav1.ObjectMeta
	object   kinds.Object
}

func newLibrary(ctx context.Context, source *replica.Replica, may func(auth.Action) bool) *library {
	return &library{ctx: ctx, replica: source, may: may, lists: map[place][]*entry{}, broods: map[place]map[types.UID][]*entry{}, entries: map[string]*entry{}}
}

func (l *library) fail(err error) { l.err = cmp.Or(l.err, err) }

func placeOf(kind *kinds.Kind, namespace string) place {
	if !kind.Namespaced {
		namespace = ""
	}
	return place{kind, namespace}
}

// all returns a kind's entries in the order of their keys.
func (l *library) all(kind *kinds.Kind, namespace string) []*entry {
	at := placeOf(kind, namespace)
	if list, known := l.lists[at]; known {
		return list
	}
	list, err := l.replica.List(l.ctx, replica.Query{Selection: replica.Selection{Kind: kind, Namespace: at.namespace}})
	l.fail(err)
	entries := make([]*entry, len(list.Objects))
	for i, stored := range list.Objects {
		if entries[i] = l.entries[stored.Key]; entries[i] == nil {
			entries[i] = &entry{place: at, stored: stored}
			_, entries[i].namespace, entries[i].name = replica.SplitKey(stored.Key)
			l.entries[stored.Key] = entries[i]
		}
	}
	l.lists[at] = entries
	return entries
}

// from returns the entries of one namespace whose names do not come before a name.
func (l *library) from(kind *kinds.Kind, namespace, name string) []*entry {
	all := l.all(kind, namespace)
	i, _ := slices.BinarySearchFunc(all, name, func(e *entry, name string) int { return strings.Compare(e.name, name) })
	return all[i:]
}

func (l *library) find(kind *kinds.Kind, namespace, name string) *entry {
	if rest := l.from(kind, namespace, name); len(rest) > 0 && rest[0].name == name {
		return rest[0]
	}
	return nil
}

// owned returns the entries of a kind that name an owner.
func (l *library) owned(kind *kinds.Kind, owner *entry) []*entry {
	at := placeOf(kind, owner.namespace)
	if l.broods[at] == nil {
		l.broods[at] = map[types.UID][]*entry{}
		for _, e := range l.all(kind, owner.namespace) {
			for _, ref := range l.meta(e).OwnerReferences {
				l.broods[at][ref.UID] = append(l.broods[at][ref.UID], e)
			}
		}
	}
	return l.broods[at][l.meta(owner).UID]
}

func (l *library) meta(e *entry) *metav1.ObjectMeta {
	if e.metadata == nil {
		var err error
		e.metadata, err = e.stored.Metadata()
		l.fail(err)
	}
	return e.metadata
}

func (l *library) decode(e *entry) kinds.Object {
	if e.object == nil {
		var err error
		if e.object, err = e.stored.Decode(e.kind); err != nil {
			l.fail(err)
			e.object = e.kind.New()
			e.kind.Default(e.object)
		}
		e.object.SetManagedFields(nil)
	}
	return e.object
}

func (l *library) listable(kind *kinds.Kind, namespace string) bool {
	return l.may(auth.Action{Verb: "list", GroupResource: kind.GroupResource(), Namespace: placeOf(kind, namespace).namespace})
}

func (l *library) readable(e *entry) bool {
	get := auth.Action{Verb: "get", GroupResource: e.kind.GroupResource(), Namespace: e.namespace, Name: e.name}
	if e.kind == kinds.Namespace {
		get.Namespace = e.name // A role in a namespace can give rights to the namespace itself.
	}
	return l.may(get) || l.listable(e.kind, e.namespace)
}

// shelf returns what the caller may read of a kind.
func shelf[T rules.Object](l *library, kind *kinds.Kind, namespace string) rules.Shelf[T] {
	s := rules.Shelf[T]{Whole: l.listable(kind, namespace)}
	for _, e := range l.all(kind, namespace) {
		if s.Whole || l.readable(e) {
			typed, _ := l.decode(e).(T)
			s.Items = append(s.Items, typed)
		}
	}
	return s
}

// catalog returns the names that the caller may see of a kind.
func (l *library) catalog(kind *kinds.Kind, namespace string) rules.Catalog {
	c := rules.Catalog{Keys: map[string][]string{}, Whole: l.listable(kind, namespace)}
	for _, e := range l.all(kind, namespace) {
		if c.Whole || l.readable(e) {
			c.Keys[e.name] = nil
		}
	}
	return c
}
