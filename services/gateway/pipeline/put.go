package pipeline

import (
	"bytes"
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// MaxObjectBytes is the largest object that is stored, and the largest body that writes one.
const MaxObjectBytes = 3 << 20

// validate lets the kind finish an object and judge it. old is nil for a new one.
func (tx *Tx) validate(target Target, object, old kinds.Object) error {
	kind := target.Kind
	kind.Prepare(object, old, target.Subresource)
	if faults := kind.Validate(object, old, target.Subresource); len(faults) > 0 {
		return apierrors.NewInvalid(cmp.Or(kind.Stored, kind).GroupKind(), target.Name, faults)
	}
	if target.Subresource == "" && !tx.request.Reaction {
		for _, warning := range kind.Warnings(object, old) {
			tx.Warn(warning)
		}
	}
	return nil
}

func (tx *Tx) validateAndAdmit(target Target, object, old kinds.Object) error {
	if err := tx.validate(target, object, old); err != nil {
		return err
	}
	return tx.pipeline.Admission.Validate(tx, Writing(target, object, old))
}

// put stages a valid object, unless it is the same as old.
func (tx *Tx) put(target Target, object, old kinds.Object) (Result, error) {
	kind := target.Kind
	if kind.Allocate != nil && target.Subresource != "status" {
		taken, err := tx.claimsOfOthers(target)
		if err != nil {
			return Result{}, err
		}
		if faults := kind.Allocate(object, taken.Has); len(faults) > 0 {
			return Result{}, apierrors.NewInvalid(kind.GroupKind(), target.Name, faults)
		}
	}

	action := Created
	if old != nil {
		action = Configured
		if same, err := tx.sameButForTimes(target, object, old); same || err != nil {
			// The transaction's other writes must not be stored beside a newer version of this one.
			tx.relyOn(target.key())
			return tx.result(target, old, Unchanged), err
		}
	}
	body, err := codec.ToBody(kind, object)
	if err != nil {
		return Result{}, err
	}
	if len(body) > MaxObjectBytes {
		return Result{}, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s %q would take %d bytes, and the limit is %d", kind.Kind, target.Name, len(body), MaxObjectBytes))
	}
	own := &staged{Target: target, body: body}
	if kind.Claims != nil {
		own.claims = kind.Claims(object)
	}
	tx.stage(own)
	if !tx.request.Reaction && kind.Custom == nil {
		// The answer is what a read will give, in which an empty list is null.
		version := object.GetResourceVersion()
		if object, err = codec.FromBody(kind, body, 0); err != nil {
			return Result{}, err
		}
		object.SetResourceVersion(version)
	}
	return tx.result(target, object, action), nil
}

// sameButForTimes reports whether an object differs from old only in when its managers last wrote.
// Applying `env: []` to an object with no env moves that time and nothing else.
func (tx *Tx) sameButForTimes(target Target, object, old kinds.Object) (bool, error) {
	managers := object.GetManagedFields()
	if !sameOwnership(managers, old.GetManagedFields()) {
		return false, nil
	}
	object.SetManagedFields(old.GetManagedFields())
	defer object.SetManagedFields(managers)
	after, err := codec.ToBody(target.Kind, object)
	if err != nil {
		return false, err
	}
	before, err := tx.current(target)
	return err == nil && bytes.Equal(before.Body, after), err
}

// claimsOfOthers returns the unique values that the other objects of target's kind hold. It is a
// good guess: the store has the last word.
func (tx *Tx) claimsOfOthers(target Target) (sets.Set[string], error) {
	stored, err := tx.Scan(replica.Selection{Kind: target.Kind})
	if err != nil {
		return nil, err
	}
	self, taken := target.key(), sets.New[string]()
	for _, object := range stored {
		if object.Key == self || tx.staged[object.Key] != nil {
			continue
		}
		attributes, err := object.Attributes(target.Kind)
		if err != nil {
			return nil, err
		}
		taken.Insert(attributes.Claims...)
	}
	for key, own := range tx.staged {
		if key != self {
			taken.Insert(own.claims...)
		}
	}
	return taken, nil
}
