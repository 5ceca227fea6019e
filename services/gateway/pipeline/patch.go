package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
)

// maxPatchOperations bounds the work that one JSON patch can ask for.
const maxPatchOperations = 10_000

// Version 4 of the library lets "replace" add a missing field, as Kubernetes does and scripts rely on.
// It takes its limit only in this way.
func init() { jsonpatch.AccumulatedCopySizeLimit = MaxObjectBytes }

// Patch changes an object by a JSON, merge or strategic merge patch.
func (tx *Tx) Patch(target Target, patchType types.PatchType, patch []byte) (Result, error) {
	if err := tx.authorize("patch", target); err != nil {
		return Result{}, err
	}
	var parsed any
	repeated, err := strictjson.UnmarshalStrict(patch, &parsed)
	if err != nil {
		return Result{}, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}
	if _, isObject := parsed.(map[string]any); !isObject && parsed != nil && patchType != types.JSONPatchType {
		return Result{}, apierrors.NewBadRequest("error decoding patch: a merge patch is a JSON object; a list of operations needs the Content-Type " + string(types.JSONPatchType))
	}
	return tx.modify(target, false, func(target Target, current kinds.Object) (kinds.Object, error) {
		before, err := json.Marshal(current)
		if err != nil {
			return nil, err
		}
		after, err := applyPatch(patchType, before, patch, target.Kind)
		if err != nil {
			return nil, err
		}
		object, unknown, err := codec.DecodeObject(codec.JSON, after, target.Kind)
		if err == nil {
			err = tx.Judge(target, append(unknown, repeated...))
		}
		if err != nil {
			return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error())})
		}
		target.Kind.Default(object)
		return trackUpdate(target, current, object), nil
	})
}

func applyPatch(patchType types.PatchType, document, patch []byte, kind *kinds.Kind) (patched []byte, err error) {
	switch patchType {
	case types.JSONPatchType:
		return applyJSONPatch(document, patch)
	case types.MergePatchType:
		patched, err = jsonpatch.MergePatch(document, patch)
	default:
		patched, err = strategicpatch.StrategicMergePatch(document, patch, kind.New())
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("the patch cannot be applied: " + err.Error())
	}
	return patched, nil
}

func applyJSONPatch(document, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a JSON patch may have %d operations, and this one has %d", maxPatchOperations, len(operations)))
	}
	patched, err := operations.Apply(document)
	if err != nil {
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid,
			Message: "the patch cannot be applied: " + err.Error(),
		}}
	}
	return patched, nil
}

// Judge deals with the unknown and repeated fields of a body as the target's Validation says.
func (tx *Tx) Judge(target Target, oddities []error) error { return target.Judge(oddities, tx.Warn) }

// Judge is Tx.Judge for a body that leads to no transaction.
func (t Target) Judge(oddities []error, warn func(string)) error {
	switch {
	case len(oddities) == 0, t.Validation == metav1.FieldValidationIgnore:
	case t.Validation == metav1.FieldValidationStrict:
		return apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %[1]s: %[3]v",
			t.BodyKind().Kind, t.BodyKind().Version, runtime.NewStrictDecodingError(oddities)))
	default:
		for _, oddity := range oddities {
			warn(oddity.Error())
		}
	}
	return nil
}

// asStatus returns err if it is meant for the caller already, and otherwise blames the request.
func asStatus(err error) error {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return err
	}
	return apierrors.NewBadRequest(err.Error())
}
