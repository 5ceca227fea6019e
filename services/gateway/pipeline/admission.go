package pipeline

import (
	"context"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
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

// Forbid returns a 403 for the attempt.
func (a Attempt) Forbid(why error) *apierrors.StatusError {
	name := a.Name
	if name == "" && a.Object != nil {
		name = a.Object.GetGenerateName()
	}
	return apierrors.NewForbidden(a.Kind.GroupResource(), name, why)
}

// Admission holds the rules that depend on other objects, or on who is asking.
type Admission interface {
	// Mutate may change an object that has its defaults, and has not been validated.
	Mutate(*Tx, Attempt) error
	// Validate has the last word on a valid object.
	Validate(*Tx, Attempt) error
	// Charge judges a transaction's writes together, just before they are committed.
	Charge(*Tx) error
}

// DeniedError is a refusal that comes from a webhook or a policy, and not from the API's own rules.
type DeniedError struct{ *apierrors.StatusError }

func (e DeniedError) Unwrap() error { return e.StatusError }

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

// Versions returns the kinds that show the same objects as kind does, with itself among them.
func Versions(kind *kinds.Kind) []*kinds.Kind {
	return kinds.Derive(kind, "versions", func() versions { return versionsOf(kind) })
}

// Convert returns an object in another of its Versions.
func Convert(object kinds.Object, to *kinds.Kind) (kinds.Object, error) {
	converted, err := versions(Versions(to)).ConvertToVersion(object, to.GroupVersion())
	typed, _ := converted.(kinds.Object)
	return typed, err
}

// MergeSchema says how the lists and maps of a kind are merged.
func MergeSchema(kind *kinds.Kind) managedfields.TypeConverter {
	return trackerFor(Target{Kind: kind}).types
}
