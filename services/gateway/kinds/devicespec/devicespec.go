// Package devicespec holds the defaults and validation of the group resource.k8s.io. k8s.io/api has
// validators for the rules that the types' tags state, and this package adds the rest.
package devicespec

import (
	"context"
	"iter"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/operation"
	"k8s.io/apimachinery/pkg/api/validate"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	devicecel "k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

type tagged[V any] func(context.Context, operation.Operation, *field.Path, *V, *V) field.ErrorList

// validateTags runs a validator from k8s.io/api or from apimachinery. old may be nil.
func validateTags[V any](at check.Field, validator tagged[V], value, old *V) {
	op := operation.Operation{Type: operation.Create, Options: map[string]bool{"DRAPartitionableDevicesType": false}}
	if old != nil {
		op.Type = operation.Update
	}
	at.Add(validator(context.Background(), op, at.Path(), value, old)...)
}

// within yields the items of a list with their fields, and none if the list is too long.
func within[V any](at check.Field, list []V, limit int) iter.Seq2[check.Field, V] {
	return func(yield func(check.Field, V) bool) {
		if len(list) > limit {
			return
		}
		for i, item := range list {
			if !yield(at.Index(i), item) {
				return
			}
		}
	}
}

// ValidateClass checks a DeviceClass.
func ValidateClass(at check.Field, c, _ *resourcev1.DeviceClass) {
	at = at.Child("spec")
	validateTags(at, resourcev1.Validate_DeviceClassSpec, &c.Spec, nil)
	validateSelectors(at.Child("selectors"), c.Spec.Selectors)
	for at, config := range within(at.Child("config"), c.Spec.Config, resourcev1.DeviceConfigMaxSize) {
		validateConfig(at, config.DeviceConfiguration)
	}
}

// ValidateTaintRule checks a DeviceTaintRule.
func ValidateTaintRule(at check.Field, r, _ *resourcev1.DeviceTaintRule) {
	at = at.Child("spec")
	validateTags(at, resourcev1.Validate_DeviceTaintRuleSpec, &r.Spec, nil)
	validateTaint(at.Child("taint"), r.Spec.Taint)
	at, selector := at.Child("deviceSelector"), ptr.Deref(r.Spec.DeviceSelector, resourcev1.DeviceTaintSelector{})
	if selector.Driver != nil {
		at.Child("driver").DriverName(*selector.Driver)
	}
	if selector.Pool != nil {
		validatePool(at.Child("pool"), *selector.Pool)
	}
	if selector.Device != nil {
		at.Child("device").DNSLabel(*selector.Device)
	}
}

func validateTaint(at check.Field, taint resourcev1.DeviceTaint) {
	at.Child("key").QualifiedName(taint.Key)
	at.Child("value").LabelValue(taint.Value)
}

func validatePool(at check.Field, name string) {
	if at.Present(name) {
		validateTags(at, validate.ResourcePoolName, &name, nil)
	}
}

func validateConfig(at check.Field, config resourcev1.DeviceConfiguration) {
	if config.Opaque == nil {
		at.Child("opaque").Required("")
	} else {
		validateDocument(at.Child("opaque", "parameters"), config.Opaque.Parameters.Raw)
	}
}

func validateDocument(at check.Field, raw []byte) {
	if at.Fits(string(raw), resourcev1.OpaqueParametersMaxLength) {
		at.JSONObject(raw)
	}
}

func validateSelectors(at check.Field, selectors []resourcev1.DeviceSelector) {
	for at, selector := range within(at, selectors, resourcev1.DeviceSelectorsMaxSize) {
		if selector.CEL == nil {
			at.Child("cel").Required("")
			continue
		}
		at, text := at.Child("cel", "expression"), selector.CEL.Expression
		if !at.Fits(text, resourcev1.CELSelectorExpressionMaxLength) {
			continue
		}
		compiler := devicecel.GetCompiler(devicecel.Features{EnableConsumableCapacity: true})
		if result := compiler.CompileCELExpression(text, devicecel.Options{EnvType: new(environment.NewExpressions)}); result.Error != nil {
			at.Invalid(text, result.Error.Detail)
		} else if result.MaxCost > resourcev1.CELSelectorExpressionMaxCost {
			at.Forbidden("could take too long to evaluate")
		}
	}
}

// validateName wants the name of an attribute or a capacity: an identifier, perhaps after a domain.
func validateName(at check.Field, name resourcev1.QualifiedName) {
	identifier := string(name)
	if domain, rest, qualified := strings.Cut(identifier, "/"); qualified {
		at.DriverName(domain)
		identifier = rest
	}
	at.Fits(identifier, resourcev1.DeviceMaxIDLength)
	at.Format(identifier, content.IsCIdentifier)
}
