package check

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Present requires a value, and reports whether there is one.
func (f Field) Present(value string) bool {
	if value == "" {
		f.Required("")
	}
	return value != ""
}

// NotEmpty requires a list of this length to have an item, and reports whether it has.
func (f Field) NotEmpty(length int) bool {
	if length == 0 {
		f.Required("needs at least one item")
	}
	return length > 0
}

// AtMost limits a list of this length, and reports whether it is within the limit.
func (f Field) AtMost(length, limit int) bool {
	if length > limit {
		f.TooMany(length, limit)
	}
	return length <= limit
}

// Immutable refuses a value that differs from the stored one.
func (f Field) Immutable(value, old any) {
	f.Add(apivalidation.ValidateImmutableField(value, old, f.path)...)
}

type integer interface{ ~int | ~int32 | ~int64 }

// NotNegative refuses a number below zero. It accepts nil, as every check of a pointer does.
func NotNegative[N integer](at Field, value *N) {
	if value != nil {
		at.Add(apivalidation.ValidateNonnegativeField(int64(*value), at.path)...)
	}
}

// Positive refuses a number below one.
func Positive[N integer](at Field, value *N) {
	if value != nil && *value <= 0 {
		at.Invalid(*value, "must be greater than 0")
	}
}

// Between refuses a number outside an inclusive range.
func Between[N integer](at Field, value *N, low, high N) {
	if value != nil && (*value < low || *value > high) {
		at.Invalid(*value, fmt.Sprintf("must be between %d and %d, inclusive", low, high))
	}
}

// OneOf refuses a value that is not among the allowed ones.
func OneOf[S ~string](at Field, value *S, allowed ...S) {
	if value != nil && !slices.Contains(allowed, *value) {
		at.Add(field.NotSupported(at.path, *value, allowed))
	}
}

// RequiredOneOf is OneOf, except that it reports an empty value as missing.
func RequiredOneOf[S ~string](at Field, value *S, allowed ...S) {
	if value != nil && at.Present(string(*value)) {
		OneOf(at, value, allowed...)
	}
}

// Unique remembers the values of a list whose items must differ.
type Unique[V comparable] map[V]bool

// Add refuses a value that was added before, and reports whether it is new.
func (u Unique[V]) Add(at Field, value V) bool {
	if u[value] {
		at.Duplicate(value)
		return false
	}
	u[value] = true
	return true
}

// Count returns how many of the conditions hold, for fields that exclude each other.
func Count(conditions ...bool) int {
	count := 0
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}

// Fits limits the bytes in a value, and reports whether it is within the limit.
func (f Field) Fits(value string, limit int) bool {
	if len(value) > limit {
		f.TooLong(limit)
	}
	return len(value) <= limit
}

// Forbid refuses each of the named fields that is set.
func (f Field) Forbid(reason string, set map[string]bool) {
	for name, isSet := range Sorted(set) {
		if isSet {
			f.Child(name).Forbidden(reason)
		}
	}
}

// Sorted yields a map's entries by key, so that faults always come in one order.
func Sorted[K ~string, V any](entries map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if !yield(key, entries[key]) {
				return
			}
		}
	}
}

// Differ reports whether two values mean different things. Empty and absent mean the same.
func Differ[V any](a, b V) bool { return !equality.Semantic.DeepEqual(a, b) }

// NotNegativeQuantity refuses a quantity below zero.
func (f Field) NotNegativeQuantity(amount *resource.Quantity) {
	if amount != nil && amount.Sign() < 0 {
		f.Invalid(amount.String(), "must be greater than or equal to 0")
	}
}

// PositiveQuantity refuses a quantity of zero or less.
func (f Field) PositiveQuantity(amount *resource.Quantity) {
	if amount != nil && amount.Sign() <= 0 {
		f.Invalid(amount.String(), "must be greater than 0")
	}
}

// ListOrAll wants a list of names, or "*" by itself. It returns the list unless that has "*".
func ListOrAll[S ~string](at Field, list []S) []S {
	if !at.NotEmpty(len(list)) || !slices.Contains(list, "*") {
		return list
	}
	if len(list) > 1 {
		at.Invalid(list, "must have nothing else beside '*'")
	}
	return nil
}
