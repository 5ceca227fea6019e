package custom

import (
	"context"
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Prune implements kinds.Custom.
func (v *servedVersion) Prune(object kinds.Object) (unknown []error, err error) {
	o := own(object)
	paths := pruning.PruneWithOptions(o.Content, v.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(o.Content, v.structural)
	fault, embedded := objectmeta.CoerceWithOptions(nil, o.Content, v.structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if fault != nil {
		return nil, fault
	}
	unknown, o.strays = o.strays, nil
	for _, path := range append(paths, embedded...) {
		unknown = append(unknown, unknownFieldError(path))
	}
	return unknown, nil
}

// unknownFieldError reads as the JSON decoder's own complaint does.
type unknownFieldError string

func (f unknownFieldError) Error() string { return fmt.Sprintf("unknown field %q", string(f)) }

// FieldPath returns where the field is.
func (f unknownFieldError) FieldPath() string { return string(f) }

func (v *servedVersion) prepare(object, old kinds.Object, subresource string) {
	o, was := own(object), own(old)
	switch {
	case was == nil:
		if o.Generation = 1; v.hasStatus() {
			delete(o.Content, "status")
		}
	case subresource == "status":
		sent, managers := o.Content, o.ManagedFields
		*o = *was.deepCopy()
		o.ManagedFields = managers
		copyStatus(o.Content, sent)
	default:
		if v.hasStatus() {
			copyStatus(o.Content, was.Content)
		}
		if o.Generation = was.Generation; !equality.Semantic.DeepEqual(o.Content, was.Content) {
			o.Generation++
		}
	}
}

func copyStatus(to, from map[string]any) {
	if status, ok := from["status"]; ok {
		to["status"] = status
	} else {
		delete(to, "status")
	}
}

type validators struct {
	whole schemavalidation.SchemaValidator
	// status and rules are nil if the schema has none.
	status schemavalidation.SchemaValidator
	rules  *cel.Validator
}

func (v *servedVersion) newValidators() (made validators, err error) {
	properties, err := v.properties()
	if err != nil {
		return made, err
	}
	if made.whole, _, err = schemavalidation.NewSchemaValidator(properties); err != nil {
		return made, err
	}
	if status, ok := properties.Properties["status"]; ok {
		made.status, _, err = schemavalidation.NewSchemaValidator(&status)
	}
	made.rules = cel.NewValidator(v.structural, true, celconfig.PerCallLimit)
	return made, err
}

func (v *servedVersion) validate(object, old kinds.Object, subresource string) field.ErrorList {
	at := field.NewPath("metadata")
	faults := apivalidation.ValidateObjectMetaAccessor(object, v.kind.Namespaced, apivalidation.NameIsDNSSubdomain, at)
	if old != nil {
		faults = append(faults, apivalidation.ValidateObjectMetaAccessorUpdate(object, old, at)...)
	}
	found, err := v.validateContent(own(object), own(old), subresource, faults)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	return found
}

// validateContent ratchets: on an update, a fault in a value that has not changed is let through.
func (v *servedVersion) validateContent(object, old *Object, subresource string, faults field.ErrorList) (field.ErrorList, error) {
	use, err := v.validators()
	if err != nil {
		return nil, err
	}
	now, err := object.whole()
	if err != nil {
		return nil, err
	}
	// The libraries take an untyped nil to mean a create.
	var before any
	var ratchet []cel.Option
	listFaults := listtype.ValidateListSetsAndMaps(nil, v.structural, now)
	if old == nil {
		faults = append(faults, schemavalidation.ValidateCustomResource(nil, now, use.whole)...)
	} else {
		was, err := old.whole()
		if err != nil {
			return nil, err
		}
		pair := common.NewCorrelatedObject(now, was, &model.Structural{Structural: v.structural})
		before, ratchet = was, []cel.Option{cel.WithRatcheting(pair)}
		if status, has := now["status"]; subresource != "status" {
			faults = append(faults, schemavalidation.ValidateCustomResourceUpdate(nil, now, was, use.whole, schemavalidation.WithRatcheting(pair))...)
		} else if has {
			faults = append(faults, schemavalidation.ValidateCustomResourceUpdate(field.NewPath("status"), status, was["status"], use.status, schemavalidation.WithRatcheting(pair.Key("status")))...)
		}
		if len(listtype.ValidateListSetsAndMaps(nil, v.structural, was)) > 0 {
			listFaults = nil
		}
	}
	faults = slices.Concat(faults, v.validateScale(object), listFaults, objectmeta.Validate(context.Background(), nil, maps.Clone(object.Content), v.structural, false))
	if use.rules == nil {
		return faults, nil
	}
	if slices.ContainsFunc(faults, blocksRules) {
		return append(faults, field.Invalid(nil, nil, "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation")), nil
	}
	broken, _ := use.rules.Validate(context.Background(), nil, v.structural, now, before, celconfig.RuntimeCELCostBudget, ratchet...)
	return append(faults, broken...), nil
}

// blocksRules reports whether a fault voids the types and bounds on which the rules' cost was estimated.
func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}
