package pipeline

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/kinds"
)

const (
	// A generated name is cut so that, with its random end, it is still a DNS label.
	generatedSuffix = 5
	generatedPrefix = 63 - generatedSuffix
	// nameAttempts is how many generated names may turn out to be taken.
	nameAttempts = 8
)

// Create stores a new object, whose name is its own and not the target's.
func (tx *Tx) Create(target Target, object kinds.Object) (Result, error) {
	// A role cannot allow the creation of some names only, because a POST's path has none.
	asked := target
	if target.Name = object.GetName(); tx.request.Reaction {
		asked = target
	}
	if err := tx.authorize("create", asked); err != nil {
		return Result{}, err
	}
	object = clone(object)
	if err := settleIdentity(target, object); err != nil {
		return Result{}, err
	}
	// Kubernetes finds this out only when it stores the object.
	if object.GetResourceVersion() != "" && !tx.request.DryRun {
		return Result{}, apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	}
	object.SetUID("")
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	target.Kind.Default(object)
	return tx.create(target, trackCreation(target, object))
}

// create takes an object that has its defaults and its managedFields.
func (tx *Tx) create(target Target, object kinds.Object) (Result, error) {
	target.Name = object.GetName()
	if err := cmp.Or(tx.admitToDefinition(target), tx.admitToNamespace(target)); err != nil {
		return Result{}, err
	}
	if err := tx.pipeline.Admission.Mutate(tx, Writing(target, object, nil)); err != nil {
		return Result{}, err
	}
	if object.GetName() == "" && object.GetGenerateName() != "" {
		if err := tx.generateName(target, object); err != nil {
			return Result{}, err
		}
		target.Kind.Default(object)
	}
	target.Name = object.GetName()
	audit.Concern(tx.ctx, "create", *target.Action("create").Reference())
	object.SetUID(Once(tx, "uid", uuid.NewUUID))
	object.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	if !tx.request.DryRun {
		object.SetResourceVersion("")
	}
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	object.SetSelfLink("")
	if record := target.Kind.SetRequester; record != nil {
		record(object, tx.request.User.Info())
	}
	if err := tx.validateAndAdmit(target, object, nil); err != nil {
		return Result{}, err
	}
	switch existing, err := tx.Get(target); {
	case err != nil:
		return Result{}, err
	case existing != nil:
		taken := apierrors.NewAlreadyExists(target.Kind.GroupResource(), target.Name)
		if existing.GetDeletionTimestamp() != nil {
			taken.ErrStatus.Message = "object is being deleted: " + taken.ErrStatus.Message
		}
		return Result{}, taken
	}
	return tx.put(target, object, nil)
}

func (tx *Tx) generateName(target Target, object kinds.Object) error {
	prefix := object.GetGenerateName()
	for range nameAttempts {
		target.Name = prefix[:min(len(prefix), generatedPrefix)] + Once(tx, "name", func() string { return rand.String(generatedSuffix) })
		if existing, err := tx.Get(target); existing == nil {
			object.SetName(target.Name)
			return err
		}
	}
	return apierrors.NewGenerateNameConflict(target.Kind.GroupResource(), target.Name, 1)
}

// settleIdentity makes an object's name and namespace those of the request, or refuses it.
func settleIdentity(target Target, object kinds.Object) error {
	if namespace := object.GetNamespace(); target.Kind.Namespaced && namespace != "" && namespace != target.Namespace {
		return apierrors.NewBadRequest(fmt.Sprintf("the namespace of the provided object (%s) does not match the namespace sent on the request (%s)", namespace, target.Namespace))
	}
	if object.GetName() != target.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", object.GetName(), target.Name))
	}
	object.SetNamespace(target.Namespace)
	return nil
}

// clone keeps one attempt at a request from changing what the next starts with.
func clone(object kinds.Object) kinds.Object {
	copied, _ := object.DeepCopyObject().(kinds.Object)
	return copied
}
