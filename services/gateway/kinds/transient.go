package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

// question defines a kind that is sent and answered, and never stored. Without a plural it is only
// the body of a subresource. validate may be nil.
func question[T any, P pointer[T]](name schema.GroupVersionKind, plural string, namespaced bool, validate func(check.Field, *T)) *Kind {
	return &Kind{
		GroupVersionKind: name, Plural: plural, Namespaced: namespaced, Transient: []string{"create"},
		New: func() Object {
			object := P(new(T))
			object.GetObjectKind().SetGroupVersionKind(name)
			return object
		},
		Default: func(Object) {},
		Validate: func(object, _ Object, _ string) field.ErrorList {
			return check.Object(func(at check.Field) {
				if validate != nil {
					validate(at, object.(P))
				}
			})
		},
	}
}
