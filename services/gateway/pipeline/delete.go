package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
)

// Delete removes an object or, if a grace period or a finalizer holds it, marks it for deletion.
func (tx *Tx) Delete(target Target, options metav1.DeleteOptions) (Result, error) {
	if err := tx.authorize("delete", target); err != nil {
		return Result{}, err
	}
	return tx.admitAndDelete(target, options)
}

// DeleteOneOfMany is Delete for a caller who has asked to delete a whole collection.
func (tx *Tx) DeleteOneOfMany(target Target, options metav1.DeleteOptions) (Result, error) {
	if err := tx.authorize("deletecollection", Target{Kind: target.Kind, Namespace: target.Namespace}); err != nil {
		return Result{}, err
	}
	return tx.admitAndDelete(target, options)
}

func (tx *Tx) admitAndDelete(target Target, options metav1.DeleteOptions) (Result, error) {
	return tx.delete(target, options, func(old kinds.Object) error { return tx.admit(deleting(target, old, &options)) })
}

func (tx *Tx) delete(target Target, options metav1.DeleteOptions, admit func(old kinds.Object) error) (Result, error) {
	if faults := metavalidation.ValidateDeleteOptions(&options); len(faults) > 0 {
		return Result{}, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", faults)
	}
	old, err := tx.existing(target)
	if err != nil {
		return Result{}, err
	}
	if err := protectSystemNamespaces(target); err != nil {
		return Result{}, err
	}
	if err := checkPreconditions(target, options.Preconditions, old); err != nil {
		return Result{}, err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		return Result{}, conflict(target, errors.New("it can be read, so delete it without ignoreStoreReadErrorWithClusterBreakingPotential"))
	}
	if err := admit(old); err != nil {
		return Result{}, err
	}

	object := clone(old)
	object.SetFinalizers(withPropagation(target.Kind, object, options))
	switch kind := target.Kind; {
	case kind.Terminate != nil && old.GetDeletionTimestamp() == nil:
		object.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
		kind.Terminate(object)
		return tx.put(target, object, old)
	case kind.Held != nil && kind.Held(old):
		return tx.result(target, old, Unchanged), nil
	case kind.GracePeriod == nil && !lingers(kind, object):
		return tx.remove(target, clone(old))
	}
	markForDeletion(target.Kind, object, options.GracePeriodSeconds, time.Now())
	if !lingers(target.Kind, object) {
		return tx.remove(target, object)
	}
	return tx.put(target, object, old)
}

// existing returns an object that has to be there, and that the caller may change.
func (tx *Tx) existing(target Target) (kinds.Object, error) {
	object, err := tx.Get(target)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return nil, apierrors.NewNotFound(target.Kind.GroupResource(), target.Name)
	}
	return object, auth.AuthorizeObject(tx.request.User, object)
}

func checkPreconditions(target Target, want *metav1.Preconditions, object kinds.Object) error {
	unmet := func(why error) error {
		if target.Kind.Terminate != nil {
			return conflict(target, why)
		}
		// Here alone, Kubernetes names the kind in place of the resource.
		return apierrors.NewConflict(schema.GroupResource{Group: cmp.Or(target.Kind.Stored, target.Kind).Group, Resource: target.Kind.Kind}, target.Name, why)
	}
	switch {
	case want == nil:
	case want.UID != nil && *want.UID != object.GetUID():
		return unmet(fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s). The object might have been deleted and then recreated", *want.UID, object.GetUID()))
	case want.ResourceVersion != nil && *want.ResourceVersion != object.GetResourceVersion():
		return unmet(fmt.Errorf("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s). The object might have been modified", *want.ResourceVersion, object.GetResourceVersion()))
	}
	return nil
}

// withPropagation returns the finalizers by which the garbage collector learns what to do with
// the object's dependents. With no policy, those that the object has already decide.
func withPropagation(kind *kinds.Kind, object kinds.Object, options metav1.DeleteOptions) []string {
	finalizers, policy := object.GetFinalizers(), ptr.Deref(options.PropagationPolicy, "")
	if policy == "" && kind.OrphansByDefault && object.GetDeletionTimestamp() == nil && !slices.Contains(finalizers, metav1.FinalizerDeleteDependents) {
		policy = metav1.DeletePropagationOrphan
	}
	if orphan := options.OrphanDependents; orphan != nil {
		policy = metav1.DeletePropagationBackground
		if *orphan {
			policy = metav1.DeletePropagationOrphan
		}
	}
	if kind.IgnoresPropagation {
		policy = metav1.DeletePropagationBackground
	}
	if policy == "" {
		return finalizers
	}
	for asked, finalizer := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	} {
		if policy != asked {
			finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return name == finalizer })
		} else if !slices.Contains(finalizers, finalizer) {
			finalizers = append(finalizers, finalizer)
		}
	}
	return finalizers
}

// markForDeletion sets an object's deadline. A repeated request can bring it forward, never back.
func markForDeletion(kind *kinds.Kind, object kinds.Object, asked *int64, now time.Time) {
	if asked != nil && *asked < 0 {
		asked = new(int64(1))
	}
	var grace int64
	if deadline := object.GetDeletionTimestamp(); deadline != nil {
		granted := ptr.Deref(object.GetDeletionGracePeriodSeconds(), 0)
		object.SetDeletionGracePeriodSeconds(&granted)
		if grace = ptr.Deref(asked, granted); grace >= granted {
			return
		}
		now = deadline.Add(-time.Duration(granted) * time.Second)
	} else {
		if kind.GracePeriod != nil {
			grace = kind.GracePeriod(object, asked)
		}
		if generation := object.GetGeneration(); generation > 0 {
			object.SetGeneration(generation + 1)
		}
	}
	object.SetDeletionTimestamp(new(metav1.Unix(now.Unix()+min(grace, longestGrace), 0)))
	object.SetDeletionGracePeriodSeconds(&grace)
}

// longestGrace, a century in seconds, keeps a deadline within the years that JSON can write.
const longestGrace = 100 * 365 * 24 * 3600

// lingers reports whether anything keeps an object that is being deleted.
func lingers(kind *kinds.Kind, object kinds.Object) bool {
	return len(object.GetFinalizers()) > 0 || ptr.Deref(object.GetDeletionGracePeriodSeconds(), 0) > 0 ||
		kind.Held != nil && kind.Held(object)
}

// remove stages an object's removal, with its last state for the log.
func (tx *Tx) remove(target Target, object kinds.Object) (Result, error) {
	if err := tx.requireEmptyNamespace(target); err != nil {
		return Result{}, err
	}
	body, err := codec.ToBody(target.Kind, object)
	if err != nil {
		return Result{}, err
	}
	tx.stage(&staged{Target: target, body: body, deleted: true})
	return tx.result(target, object, Deleted), nil
}
