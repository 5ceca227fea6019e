package replica

import (
	"maps"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/store"
)

// Root is what every object's key starts with.
const Root = "/registry/"

// Prefix returns what the keys of a resource start with, within a namespace if one is given.
func Prefix(resource, namespace string) string {
	if namespace == "" {
		return Root + resource + "/"
	}
	return Root + resource + "/" + namespace + "/"
}

// Key returns where an object is stored.
func Key(resource, namespace, name string) string { return Prefix(resource, namespace) + name }

// SplitKey undoes Key.
func SplitKey(key string) (resource, namespace, name string) {
	resource, rest, _ := strings.Cut(strings.TrimPrefix(key, Root), "/")
	if namespace, name, namespaced := strings.Cut(rest, "/"); namespaced {
		return resource, namespace, name
	}
	return resource, "", rest
}

// Object is one version of a stored object, still encoded. It never changes.
type Object struct {
	store.Record
	attributes atomic.Pointer[Attributes]
	derived    atomic.Pointer[any]
}

// Derive returns what derive makes of an object, and keeps it for the next caller who wants a T.
// It is shared, so it must not be changed.
func Derive[T any](o *Object, derive func() (T, error)) (T, error) {
	if kept := o.derived.Load(); kept != nil {
		if value, ok := (*kept).(T); ok {
			return value, nil
		}
	}
	value, err := derive()
	if err == nil {
		o.derived.Store(new(any(value)))
	}
	return value, err
}

// Attributes are what is asked about objects too often to decode them each time.
type Attributes struct {
	Labels, Fields Pairs
	Claims         []string
	// kind is the one that they were read as: each version of a resource has its own fields.
	kind *kinds.Kind
}

// Decode returns a copy of the object that the caller may change.
func (o *Object) Decode(kind *kinds.Kind) (kinds.Object, error) {
	return codec.FromBody(kind, o.Body, o.Revision)
}

// Metadata decodes the object's metadata, less its annotations and managedFields.
func (o *Object) Metadata() (*metav1.ObjectMeta, error) {
	var partial metav1.PartialObjectMetadata
	return &partial.ObjectMeta, partial.Unmarshal(codec.MetadataOnly(o.Body))
}

// Attributes decodes the object the first time that they are needed.
func (o *Object) Attributes(kind *kinds.Kind) (*Attributes, error) {
	if known := o.attributes.Load(); known != nil && known.kind == kind {
		return known, nil
	}
	object, err := o.Decode(kind)
	if err != nil {
		return nil, err
	}
	attributes := &Attributes{Labels: pairsOf(object.GetLabels()), Fields: pairsOf(SelectableFields(kind, object)), kind: kind}
	if kind.Claims != nil {
		attributes.Claims = kind.Claims(object)
	}
	o.attributes.Store(attributes)
	return attributes, nil
}

// SelectableFields returns every field of an object that a selector may test.
func SelectableFields(kind *kinds.Kind, object kinds.Object) fields.Set {
	set, own := fields.Set{"metadata.name": object.GetName()}, kind.Fields(object)
	// Kubernetes lets the empty namespace be selected only in the kinds that list no fields themselves.
	if kind.Namespaced || own == nil {
		set["metadata.namespace"] = object.GetNamespace()
	}
	maps.Copy(set, own)
	return set
}

// Selection picks objects of one kind. A nil selector picks all.
type Selection struct {
	Kind      *kinds.Kind
	Namespace string
	Labels    labels.Selector
	Fields    fields.Selector
}

func (s Selection) prefix() string { return Prefix(s.Kind.Resource(), s.Namespace) }

// covers reports whether a key has the selection's prefix, without the cost of putting that together.
func (s Selection) covers(key string) bool {
	resource, namespace, _ := SplitKey(key)
	return resource == s.Kind.Resource() && (s.Namespace == "" || namespace == s.Namespace)
}

// Selective reports whether the selection looks at more than the namespace.
func (s Selection) Selective() bool {
	return s.Labels != nil && !s.Labels.Empty() || s.Fields != nil && !s.Fields.Empty()
}

// Matches reports whether object, which may be nil, is selected.
func (s Selection) Matches(object *Object) (bool, error) {
	if object == nil || !s.covers(object.Key) {
		return false, nil
	}
	if !s.Selective() {
		return true, nil
	}
	// Most selectors ask only for labels. A conversion webhook may change those of a custom object.
	if (s.Fields == nil || s.Fields.Empty()) && s.Kind.Custom == nil {
		return s.Labels.Matches(codec.LabelsOf(&object.Body)), nil
	}
	attributes, err := object.Attributes(s.Kind)
	if err != nil {
		return false, err
	}
	return (s.Labels == nil || s.Labels.Matches(attributes.Labels)) && (s.Fields == nil || s.Fields.Matches(attributes.Fields)), nil
}

// Event is one change, with the object on both sides of it.
type Event struct {
	store.Change
	Resource string
	// Before is nil for a creation, and After for a deletion.
	Before, After *Object

	// encodings is nil once the event is so old that most watchers are past it.
	encodings atomic.Pointer[encodings]
}

func newEvent(change store.Change) *Event {
	event := &Event{Change: change}
	event.Resource, _, _ = SplitKey(change.Key)
	if change.PrevRevision != 0 {
		event.Before = &Object{Record: store.Record{Key: change.Key, Revision: change.PrevRevision, Body: change.PrevBody}}
	}
	if !change.Deleted {
		event.After = &Object{Record: change.Record}
	}
	return event
}

func (e *Event) size() int { return len(e.Body) + len(e.PrevBody) }
