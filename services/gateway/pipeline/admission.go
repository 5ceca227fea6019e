package pipeline

import (
	"context"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// Attempt is something that a caller is about to do.
type Attempt struct {
	Target
	Operation admissionv1.Operation
	// Object and Old are of the target's BodyKind. A create has no Old, a delete no Object, and a
	// connect neither.
	Object, Old kinds.Object
	// Options are those of a delete or a connect, such as PodExecOptions.
	Options runtime.Object
}

// Writing returns the attempt to store an object. old is nil for a new one.
func Writing(target Target, object, old kinds.Object) Attempt {
	if old == nil {
		return Attempt{Target: target, Operation: admissionv1.Create, Object: object}
	}
	return Attempt{Target: target, Operation: admissionv1.Update, Object: object, Old: old}
}

// Connecting returns the attempt to open a stream: exec, attach, portforward or proxy.
func Connecting(target Target, options runtime.Object) Attempt {
	return Attempt{Target: target, Operation: admissionv1.Connect, Options: options}
}

func deleting(target Target, old kinds.Object, options runtime.Object) Attempt {
	return Attempt{Target: target, Operation: admissionv1.Delete, Old: old, Options: options}
}

// Admission holds the rules that depend on other objects, or on who is asking.
type Admission interface {
	// Mutate may change an object that has its defaults, and has not been validated.
	Mutate(*Tx, Attempt) error
	// Validate has the last word on a valid object.
	Validate(*Tx, Attempt) error
}

// Admit judges an attempt that stores nothing, and returns the warnings for its caller.
func (p *Pipeline) Admit(ctx context.Context, request Request, attempt Attempt) ([]string, error) {
	var admitted kinds.Object
	receipt, err := p.Run(ctx, request, func(tx *Tx) error {
		again := attempt
		if attempt.Object != nil {
			admitted = clone(attempt.Object)
			again.Object = admitted
		}
		return tx.admit(again)
	})
	if err == nil && admitted != nil {
		Overwrite(attempt.Object, admitted)
	}
	return receipt.Warnings, err
}

// admit is both halves of admission, for an attempt with nothing to validate between them.
func (tx *Tx) admit(attempt Attempt) error {
	if err := tx.pipeline.Admission.Mutate(tx, attempt); err != nil {
		return err
	}
	return tx.pipeline.Admission.Validate(tx, attempt)
}

// Overwrite gives an object the content of another of the same type.
func Overwrite(object, with kinds.Object) {
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(with).Elem())
}

// Request returns on whose behalf, and how, the transaction is made.
func (tx *Tx) Request() Request { return tx.request }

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
