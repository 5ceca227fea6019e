package pipeline

import (
	"slices"
	"strings"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// The lookups in this file authorize nothing, and see the transaction's own writes as if stored.

// Find is Get with a type. It returns the zero T if there is no such object.
func Find[T kinds.Object](tx *Tx, kind *kinds.Kind, namespace, name string) (T, error) {
	object, err := tx.Get(Target{Kind: kind, Namespace: namespace, Name: name})
	found, _ := object.(T)
	return found, err
}

// Peek is Find for an object that many writes consult. It is decoded once, and must not be changed.
func Peek[T kinds.Object](tx *Tx, kind *kinds.Kind, namespace, name string) (found T, err error) {
	current, err := tx.current(Target{Kind: kind, Namespace: namespace, Name: name})
	if current == nil {
		return found, err
	}
	return shared[T](current, kind)
}

// All is Peek for the objects of a namespace, or of a kind that has none.
func All[T kinds.Object](tx *Tx, kind *kinds.Kind, namespace string) ([]T, error) {
	objects, err := tx.Objects(kind, namespace)
	all := make([]T, len(objects))
	for i, object := range objects {
		if all[i], err = shared[T](object, kind); err != nil {
			return nil, err
		}
	}
	return all, err
}

func shared[T kinds.Object](object *replica.Object, kind *kinds.Kind) (typed T, err error) {
	decode := func() (kinds.Object, error) { return object.Decode(kind) }
	var decoded kinds.Object
	if kind.Custom != nil || kind.Stored != nil {
		// What was kept may be of another version, or another schema.
		decoded, err = decode()
	} else {
		decoded, err = replica.Derive(object, decode)
	}
	typed, _ = decoded.(T)
	return typed, err
}

// Objects returns what All does, still encoded.
func (tx *Tx) Objects(kind *kinds.Kind, namespace string) (objects []*replica.Object, err error) {
	resource := kind.Resource()
	tx.noteScan(resource)
	err = tx.pipeline.Replica.Inspect(tx.ctx, []string{resource}, func(now replica.Tables) {
		objects = slices.Collect(now.Objects(resource, namespace))
	})
	if err != nil || len(tx.written[resource]) == 0 {
		return objects, err
	}
	objects = slices.DeleteFunc(objects, func(object *replica.Object) bool { return tx.staged[object.Key] != nil })
	prefix := replica.Prefix(resource, namespace)
	for _, key := range tx.written[resource] {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		own, err := tx.current(tx.staged[key].Target)
		if err != nil {
			return nil, err
		}
		if own != nil {
			objects = append(objects, own)
		}
	}
	return objects, nil
}

// LastChange returns a revision after which none of some resources has changed in the store. It is
// for a caller who keeps what it has made of them.
func (tx *Tx) LastChange(resources ...string) int64 {
	tx.noteScan(resources...)
	return tx.pipeline.Replica.LastChange(resources...)
}
