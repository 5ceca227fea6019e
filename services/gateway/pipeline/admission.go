package pipeline

import (
	"context"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// Attempt is an object on its way in. Old is nil for a new one.
type Attempt struct {
	Target
	Object, Old kinds.Object
}

// Admission holds the rules that depend on other objects, or on who is asking.
type Admission interface {
	// Mutate may change an object that has its defaults, and has not been validated.
	Mutate(*Tx, Attempt) error
	// Validate has the last word on a valid object.
	Validate(*Tx, Attempt) error
}

// Caller returns the request's context, and who made it.
func (tx *Tx) Caller() (context.Context, auth.User) { return tx.ctx, tx.request.User }

// Find is Get with a type. It returns the zero T if there is no such object.
func Find[T kinds.Object](tx *Tx, kind *kinds.Kind, namespace, name string) (T, error) {
	object, err := tx.Get(Target{Kind: kind, Namespace: namespace, Name: name})
	found, _ := object.(T)
	return found, err
}

// All returns the objects of a kind that has no namespace, as the transaction has them so far.
func All[T kinds.Object](tx *Tx, kind *kinds.Kind) (all []T, err error) {
	stored, err := tx.Scan(replica.Selection{Kind: kind})
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, object := range stored {
		if tx.staged[object.Key] == nil {
			keys = append(keys, object.Key)
		}
	}
	for _, key := range tx.order {
		if tx.staged[key].Kind == kind {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		_, _, name := replica.SplitKey(key)
		object, err := tx.Get(Target{Kind: kind, Name: name})
		if err != nil {
			return nil, err
		}
		if typed, ok := object.(T); ok {
			all = append(all, typed)
		}
	}
	return all, nil
}
