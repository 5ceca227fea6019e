package pipeline

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
)

// versions are the kinds that show one resource. They are all the scheme that field tracking needs,
// since each manager's fields are recorded in the version that it used.
type versions []*kinds.Kind

func versionsOf(kind *kinds.Kind) versions {
	if kind.Custom != nil {
		return kind.Custom.Versions()
	}
	stored := cmp.Or(kind.Stored, kind)
	all := versions{stored}
	for _, other := range kinds.All {
		if other.Stored == stored {
			all = append(all, other)
		}
	}
	return all
}

func (v versions) find(name schema.GroupVersionKind) (*kinds.Kind, error) {
	if i := slices.IndexFunc(v, func(kind *kinds.Kind) bool { return kind.GroupVersionKind == name }); i >= 0 {
		return v[i], nil
	}
	return nil, runtime.NewNotRegisteredErrForKind("wherry", name)
}

func (v versions) New(name schema.GroupVersionKind) (runtime.Object, error) {
	kind, err := v.find(name)
	if err != nil {
		return nil, err
	}
	return kind.New(), nil
}

func (v versions) Default(object runtime.Object) {
	kind, err := v.find(object.GetObjectKind().GroupVersionKind())
	if typed, ok := object.(kinds.Object); ok && err == nil {
		kind.Default(typed)
	}
}

func (v versions) ConvertToVersion(in runtime.Object, version runtime.GroupVersioner) (runtime.Object, error) {
	from, err := v.find(in.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, err
	}
	wanted, _ := version.(schema.GroupVersion)
	to, err := v.find(wanted.WithKind(from.Kind))
	if err != nil {
		return nil, err
	}
	object, typed := in.(kinds.Object)
	if loose, ok := in.(runtime.Unstructured); ok && !typed {
		object = from.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(loose.UnstructuredContent(), object); err != nil {
			return nil, err
		}
	}
	if from.Custom != nil {
		return from.Custom.Convert(object, wanted.String())
	}
	if from != to && from.Stored != nil {
		object = from.ToStored(object)
	}
	if from != to && to.Stored != nil {
		object = to.FromStored(object)
	}
	return object, nil
}

func (versions) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (versions) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}
