package devicespec

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

const maxValidValues = 10

func validateCapacity(at check.Field, d resourcev1.Device) {
	for name, capacity := range check.Sorted(d.Capacity) {
		validateName(at.Child("capacity"), name)
		at := at.Child("capacity").Key(string(name))
		if capacity.RequestPolicy != nil && !ptr.Deref(d.AllowMultipleAllocations, false) {
			at.Child("requestPolicy").Forbidden("needs allowMultipleAllocations")
		} else if capacity.RequestPolicy != nil {
			validateRequestPolicy(at.Child("requestPolicy"), capacity.RequestPolicy, capacity.Value)
		}
	}
}

// validateRequestPolicy checks the amounts in which a shared device's capacity is handed out.
func validateRequestPolicy(at check.Field, policy *resourcev1.CapacityRequestPolicy, total resource.Quantity) {
	switch values, span := policy.ValidValues, policy.ValidRange; {
	case len(values) > 0 && span != nil:
		at.Forbidden("validValues and validRange exclude each other")
	case len(values) == 0 && span == nil:
	case policy.Default == nil:
		at.Child("default").Required("validValues and validRange need it")
	case span != nil:
		validateRange(at.Child("validRange"), span, *policy.Default, total)
	default:
		validateValues(at.Child("validValues"), values, *policy.Default, total)
	}
}

func validateValues(at check.Field, values []resource.Quantity, usual, total resource.Quantity) {
	if !at.AtMost(len(values), maxValidValues) {
		return
	}
	if !slices.ContainsFunc(values, usual.Equal) {
		at.Invalid(values, "must include the default")
	}
	for i, value := range values {
		validateBelow(at.Index(i), value, total)
		if slices.ContainsFunc(values[:i], value.Equal) {
			at.Index(i).Duplicate(value.String())
		}
		if i > 0 && value.Cmp(values[i-1]) < 0 {
			at.Index(i).Invalid(value.String(), "must be in ascending order")
		}
	}
}

func validateRange(at check.Field, span *resourcev1.CapacityRequestPolicyRange, usual, total resource.Quantity) {
	if span.Min == nil {
		at.Child("min").Required("")
		return
	}
	if !at.Passes(func() {
		at.Child("min").NotNegativeQuantity(span.Min)
		at.Child("default").NotNegativeQuantity(&usual)
	}) {
		return
	}
	validateBelow(at.Child("min"), *span.Min, total)
	if usual.Cmp(*span.Min) < 0 {
		at.Child("default").Invalid(usual.String(), "must not be below min")
	}
	if span.Max != nil {
		validateBelow(at.Child("default"), usual, *span.Max)
		validateBelow(at.Child("max"), *span.Max, total)
		if span.Max.Cmp(*span.Min) < 0 {
			at.Child("max").Invalid(span.Max.String(), "must not be below min")
		}
	}
	if span.Step == nil {
		return
	}
	at, step := at.Child("step"), span.Step.Value()
	if step <= 0 || span.Min.Value()+step > total.Value() {
		at.Invalid(span.Step.String(), "must be above 0, and fit between min and the capacity")
		return
	}
	for _, amount := range []resource.Quantity{usual, ptr.Deref(span.Max, usual)} {
		if amount.Sign() >= 0 && (amount.Value()-span.Min.Value())%step != 0 {
			at.Invalid(span.Step.String(), "must lead from min to "+amount.String())
		}
	}
}

func validateBelow(at check.Field, amount, limit resource.Quantity) {
	if amount.Cmp(limit) > 0 {
		at.Invalid(amount.String(), "must not be above "+limit.String())
	}
}
