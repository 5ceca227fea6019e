package replica

import (
	"context"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/store"
)

// Query asks for a list, or one page of it.
type Query struct {
	Selection
	// Revision, if not 0, asks for the objects as they were then. The replica must have reached it.
	Revision int64
	// After is the key of the previous page's last object.
	After string
	// Limit, if not 0, is the most objects to return.
	Limit int64
}

// List is the answer to a Query.
type List struct {
	Objects  []*Object
	Revision int64
	// Remaining counts the objects after the page, selected or not.
	Remaining int64
}

// List returns objects of one revision, in key order. It does not Sync.
func (r *Replica) List(ctx context.Context, query Query) (List, error) {
	// Otherwise a token would outlast the log for as long as its kind is idle, and then fail with the next write.
	if floor := r.floor.Load(); query.After != "" && query.Revision != 0 && query.Revision < floor {
		return List{}, tooOld(query.Revision, floor)
	}
	var list List
	var objects *tree
	resource := query.Kind.Resource()
	// A clone costs nothing until one side changes, but making it counts as a write.
	err := r.holding(ctx, &r.mu, []string{resource}, func(t Tables) {
		objects, list.Revision = t.objects(resource).Clone(), t.Revision()
	})
	if err != nil {
		return List{}, err
	}
	if query.Revision != 0 {
		if err := r.rewind(ctx, query.Kind, objects, list.Revision, query.Revision); err != nil {
			return List{}, err
		}
		list.Revision = query.Revision
	}

	prefix := query.prefix()
	for object := range between(objects, max(prefix, query.After+"\x00"), store.PrefixEnd(prefix)) {
		if query.Limit > 0 && int64(len(list.Objects)) == query.Limit {
			list.Remaining++
			continue
		}
		selected, err := query.Matches(object)
		if err != nil {
			return List{}, err
		}
		if selected {
			list.Objects = append(list.Objects, object)
		}
	}
	return list, nil
}

// Select returns the selected objects as the replica has them now, decoded.
func Select[T kinds.Object](ctx context.Context, r *Replica, selection Selection) ([]T, error) {
	list, err := r.List(ctx, Query{Selection: selection})
	if err != nil {
		return nil, err
	}
	objects := make([]T, 0, len(list.Objects))
	for _, stored := range list.Objects {
		object, err := stored.Decode(selection.Kind)
		if err != nil {
			return nil, err
		}
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects, nil
}

// Find returns one object as the replica has it now, decoded, or the zero T if there is none.
func Find[T kinds.Object](ctx context.Context, r *Replica, kind *kinds.Kind, namespace, name string) (found T, err error) {
	stored, err := r.Get(ctx, Key(kind.Resource(), namespace, name))
	if stored == nil {
		return found, err
	}
	object, err := stored.Decode(kind)
	found, _ = object.(T)
	return found, err
}
