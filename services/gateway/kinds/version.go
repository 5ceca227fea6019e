package kinds

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// defineOver completes a kind that is another version of a stored one. It is prepared and printed as
// the stored kind is, and validated so too unless r has a rule for that. The conversions may change
// their argument, and need not set apiVersion and kind.
func defineOver[T, S any, P pointer[T], Q pointer[S]](stored *Kind, names Kind, r rules[T], to func(*T) *S, from func(*S) *T) *Kind {
	kind := define[T, P](names, r)
	kind.Stored, kind.Subresources = stored, stored.Subresources
	kind.ToStored = func(object Object) Object {
		if object == nil {
			return nil
		}
		converted := Q(to(object.DeepCopyObject().(P)))
		converted.GetObjectKind().SetGroupVersionKind(stored.GroupVersionKind)
		stored.Default(converted)
		return converted
	}
	kind.FromStored = func(object Object) Object {
		converted := P(from(object.DeepCopyObject().(Q)))
		converted.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
		return converted
	}
	own := kind.Default
	kind.Default = func(object Object) {
		own(object)
		*object.(P) = *kind.FromStored(kind.ToStored(object)).(P)
	}
	kind.Prepare = func(object, old Object, subresource string) {
		converted := kind.ToStored(object)
		stored.Prepare(converted, kind.ToStored(old), subresource)
		*object.(P) = *kind.FromStored(converted).(P)
	}
	if r.validate == nil {
		kind.Validate = func(object, old Object, subresource string) field.ErrorList {
			return stored.Validate(kind.ToStored(object), kind.ToStored(old), subresource)
		}
	}
	kind.Warnings = func(object, old Object) []string { return stored.Warnings(kind.ToStored(object), kind.ToStored(old)) }
	kind.Cells = func(object Object) []any { return stored.Cells(kind.ToStored(object)) }
	return kind
}
