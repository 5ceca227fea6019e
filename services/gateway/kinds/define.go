package kinds

import (
	"maps"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/internal/check"
)

// rules is a kind's behaviour, in terms of its own Go type. Only list and cells are required.
// Wherever a function takes old, that is nil for a create.
type rules[T any] struct {
	// list is an empty list of the kind.
	list runtime.Object
	// name checks an object's name. The default wants a DNS subdomain.
	name apivalidation.ValidateNameFunc
	// bareFinalizers allows finalizers that have no domain.
	bareFinalizers bool
	// bareFinalizersIn allows them only in writes to some subresources.
	bareFinalizersIn []string

	loaded       func(object *T)
	defaults     func(object *T)
	setRequester func(object *T, user authenticationv1.UserInfo)
	// prepare and validate serve writes to the object itself.
	prepare  func(object, old *T)
	validate func(at check.Field, object, old *T)
	// warnings are those that Kubernetes gives too. Wherry's own come from the table in inert.go.
	warnings func(object, old *T) []string
	// parts are the subresources through which a part of the object is written.
	parts map[string]part[T]
	// changed, in a kind that counts generations, reports whether an update starts a new one.
	changed func(object, old *T) bool
	// startsAtZero leaves a new object without a generation, until an update starts one.
	startsAtZero bool

	allocate func(at check.Field, object *T, taken func(claim string) bool)
	claims   func(*T) []string

	fields func(*T) fields.Set
	cells  func(*T) []any

	scale       func(*T) (*autoscalingv1.Scale, error)
	setReplicas func(*T, int32)

	gracePeriod func(object *T, asked *int64) int64
	terminate   func(*T)
	held        func(*T) bool
}

// part is a subresource that takes the whole object and stores some of it.
type part[T any] struct {
	prepare  func(object, old *T)
	validate func(at check.Field, object, old *T)
}

// pointer is *T, where that is an API object.
type pointer[T any] interface {
	*T
	Object
}

// define completes a kind that has its names and columns. The subresources that the rules imply
// are added to those that it lists.
func define[T any, P pointer[T]](kind Kind, r rules[T]) *Kind {
	typed := func(object Object) *T {
		if object == nil {
			return nil
		}
		return object.(P)
	}
	r.list.GetObjectKind().SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	kind.NewList = r.list.DeepCopyObject
	kind.New = func() Object {
		object := P(new(T))
		object.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
		return object
	}
	kind.Default = func(object Object) {
		if r.defaults != nil {
			r.defaults(typed(object))
		}
	}
	kind.Prepare = func(object, old Object, subresource string) {
		if prepare := r.part(subresource).prepare; prepare != nil {
			prepare(typed(object), typed(old))
		}
		if subresource == "status" && kind.StatusAlone {
			metav1.ResetObjectMetaForStatus(object, old)
		}
		switch {
		case old != nil && r.changed != nil && subresource != "status" && r.changed(typed(object), typed(old)):
			object.SetGeneration(old.GetGeneration() + 1)
		case old != nil:
			object.SetGeneration(old.GetGeneration())
		case r.changed != nil && !r.startsAtZero:
			object.SetGeneration(1)
		}
	}
	kind.Validate = func(object, old Object, subresource string) field.ErrorList {
		return check.Object(func(at check.Field) {
			validate := r.part(subresource).validate
			r.validateMetadata(at.Child("metadata"), object, old, kind.Namespaced)
			if !r.bareFinalizers && !slices.Contains(r.bareFinalizersIn, subresource) {
				for i, finalizer := range object.GetFinalizers() {
					at.Child("metadata", "finalizers").Index(i).Finalizer(finalizer)
				}
			}
			if validate != nil {
				validate(at, typed(object), typed(old))
			}
		})
	}
	kind.Warnings = func(object, old Object) []string {
		warnings := gapWarnings(kind.Kind, object)
		if r.warnings != nil {
			warnings = append(warnings, r.warnings(typed(object), typed(old))...)
		}
		return warnings
	}
	kind.Fields = func(object Object) fields.Set {
		if r.fields == nil {
			return nil
		}
		return r.fields(typed(object))
	}
	kind.Cells = func(object Object) []any { return r.cells(typed(object)) }
	kind.Subresources = slices.AppendSeq(kind.Subresources, maps.Keys(r.parts))
	r.addOptional(&kind, typed)
	slices.Sort(kind.Subresources)
	return &kind
}

// addOptional sets those functions of a kind that stay nil where the rules have none.
func (r rules[T]) addOptional(kind *Kind, typed func(Object) *T) {
	if r.loaded != nil {
		kind.Loaded = func(object Object) { r.loaded(typed(object)) }
	}
	if r.setRequester != nil {
		kind.SetRequester = func(object Object, user authenticationv1.UserInfo) { r.setRequester(typed(object), user) }
	}
	if r.allocate != nil {
		kind.Allocate = func(object Object, taken func(string) bool) field.ErrorList {
			return check.Object(func(at check.Field) { r.allocate(at, typed(object), taken) })
		}
	}
	if r.claims != nil {
		kind.Claims = func(object Object) []string { return r.claims(typed(object)) }
	}
	if r.scale != nil {
		kind.Subresources = append(kind.Subresources, "scale")
		kind.Scale = func(object Object) (*autoscalingv1.Scale, error) { return r.scale(typed(object)) }
		kind.SetReplicas = func(object Object, replicas int32) { r.setReplicas(typed(object), replicas) }
	}
	if r.gracePeriod != nil {
		kind.GracePeriod = func(object Object, asked *int64) int64 { return r.gracePeriod(typed(object), asked) }
	}
	if r.terminate != nil {
		kind.Terminate = func(object Object) { r.terminate(typed(object)) }
	}
	if r.held != nil {
		kind.Held = func(object Object) bool { return r.held(typed(object)) }
	}
}

// part returns the rules for a write to a subresource. Scaling is a write to the object itself.
func (r rules[T]) part(subresource string) part[T] {
	if p, found := r.parts[subresource]; found {
		return p
	}
	return part[T]{r.prepare, r.validate}
}

func (r rules[T]) validateMetadata(at check.Field, object, old Object, namespaced bool) {
	name := r.name
	if name == nil {
		name = apivalidation.NameIsDNSSubdomain
	}
	at.Add(apivalidation.ValidateObjectMetaAccessor(object, namespaced, name, at.Path())...)
	if old != nil {
		at.Add(apivalidation.ValidateObjectMetaAccessorUpdate(object, old, at.Path())...)
	}
}

// nameIsPathSegment allows any name that can stand in a URL's path.
func nameIsPathSegment(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

// now returns the time as precisely as an object keeps it.
func now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }
