package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
)

var errModified = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// edit returns what an object should become, with its defaults and managedFields. For the scale
// subresource both are a Scale, which is then also the target's kind.
type edit func(target Target, current kinds.Object) (kinds.Object, error)

// Update replaces an object, or a subresource of it.
func (tx *Tx) Update(target Target, object kinds.Object) (Result, error) {
	if err := tx.authorize("update", target); err != nil {
		return Result{}, err
	}
	if err := settleIdentity(target, object); err != nil {
		return Result{}, err
	}
	return tx.modify(target, target.Kind.CreateOnUpdate, func(target Target, current kinds.Object) (kinds.Object, error) {
		if target.Kind.VersionRequired && !tx.request.Reaction && object.GetResourceVersion() == "" && current.GetUID() != "" {
			fault := field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update")
			return nil, apierrors.NewInvalid(schema.GroupKind{Group: target.Kind.Group, Kind: target.Kind.Plural}, target.Name, field.ErrorList{fault})
		}
		if current.GetUID() != "" && target.Kind != ScaleKind {
			if err := checkVersion(target, object, current); err != nil {
				return nil, err
			}
		}
		replacement := clone(object)
		target.Kind.Default(replacement)
		return trackUpdate(target, current, replacement), nil
	})
}

// modify is what updates, patches and applies have in common.
func (tx *Tx) modify(target Target, mayCreate bool, change edit) (Result, error) {
	old, err := tx.Get(target)
	if err != nil {
		return Result{}, err
	}
	if old == nil {
		if !mayCreate || target.Subresource != "" {
			return Result{}, apierrors.NewNotFound(target.Kind.GroupResource(), target.Name)
		}
		return tx.createBy(target, change)
	}
	if err := auth.AuthorizeObject(tx.request.User, old); err != nil {
		return Result{}, err
	}
	if target.Subresource == "scale" {
		return tx.scale(target, old, change)
	}
	object, err := change(target, clone(old))
	if err != nil {
		return Result{}, err
	}
	// In a replacement, and in a service's write, another uid is a precondition that has failed.
	if uid := object.GetUID(); uid != "" && uid != old.GetUID() && !tx.request.Reaction {
		return Result{}, apierrors.NewInvalid(target.Kind.GroupKind(), target.Name, apivalidation.ValidateImmutableField(uid, old.GetUID(), field.NewPath("metadata", "uid")))
	}
	return tx.update(target, object, old)
}

func (tx *Tx) createBy(target Target, change edit) (Result, error) {
	if err := tx.authorize("create", target); err != nil {
		return Result{}, err
	}
	object, err := change(target, target.Kind.New())
	if err != nil {
		return Result{}, err
	}
	if uid := object.GetUID(); uid != "" {
		return Result{}, conflict(target, fmt.Errorf("uid mismatch: the provided object specified UID %s, and no existing object was found", uid))
	}
	if _, err := strconv.ParseUint(cmp.Or(object.GetResourceVersion(), "0"), 10, 64); err != nil {
		return Result{}, apierrors.NewBadRequest(fmt.Sprintf("the resourceVersion %q is not a number; leave it out", object.GetResourceVersion()))
	}
	if err := settleIdentity(target, object); err != nil {
		return Result{}, err
	}
	return tx.create(target, object)
}

// update takes an object that has its defaults and its managedFields.
func (tx *Tx) update(target Target, object, old kinds.Object) (Result, error) {
	if err := settleIdentity(target, object); err != nil {
		return Result{}, err
	}
	if err := checkVersion(target, object, old); err != nil {
		return Result{}, err
	}
	if err := tx.pipeline.Admission.Mutate(tx, Writing(target, object, old)); err != nil {
		return Result{}, err
	}
	return tx.replace(target, object, old, tx.validateAndAdmit)
}

// replace puts an object in the place of old, if judge lets it.
func (tx *Tx) replace(target Target, object, old kinds.Object, judge func(target Target, object, old kinds.Object) error) (Result, error) {
	object.SetUID(old.GetUID())
	object.SetResourceVersion(old.GetResourceVersion())
	object.SetCreationTimestamp(old.GetCreationTimestamp())
	object.SetGeneration(old.GetGeneration())
	object.SetSelfLink("")
	if old.GetDeletionTimestamp() != nil {
		object.SetDeletionTimestamp(old.GetDeletionTimestamp())
	}
	if object.GetDeletionGracePeriodSeconds() == nil {
		object.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
	if err := judge(target, object, old); err != nil {
		return Result{}, err
	}
	if object.GetDeletionTimestamp() != nil && !lingers(target.Kind, object) {
		// As in Kubernetes, this state is never stored: watchers see the one before, whose version the answer keeps.
		_, err := tx.remove(target, clone(old))
		return Result{object, Deleted}, err
	}
	return tx.put(target, object, old)
}

// checkVersion refuses an object that says it is a change to anything other than old.
func checkVersion(target Target, object, old kinds.Object) error {
	if uid := object.GetUID(); uid != "" && uid != old.GetUID() {
		return conflict(target, fmt.Errorf("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, old.GetUID()))
	}
	if version := object.GetResourceVersion(); version != "" && version != "0" && version != old.GetResourceVersion() {
		return conflict(target, errModified)
	}
	return nil
}

func conflict(target Target, why error) error {
	return apierrors.NewConflict(target.Kind.GroupResource(), target.Name, why)
}
