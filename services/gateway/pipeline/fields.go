package pipeline

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"wherry.dev/wherry/services/gateway/kinds"
)

// tracker keeps the managedFields of one subresource of one kind.
type tracker struct {
	*managedfields.FieldManager
	types managedfields.TypeConverter
}

func trackerFor(target Target) *tracker {
	return kinds.Derive(target.Kind, "fields/"+target.Subresource, func() *tracker { return newTracker(target.Kind, target.Subresource) })
}

func mergeTypes(kind *kinds.Kind, all versions) managedfields.TypeConverter {
	if kind == ScaleKind {
		// client-go has no merge schema of Scale, which has no lists.
		return managedfields.NewDeducedTypeConverter()
	}
	if kind.Custom != nil {
		return kind.Custom.Types()
	}
	scheme := runtime.NewScheme()
	for _, version := range all {
		scheme.AddKnownTypeWithName(version.GroupVersionKind, version.New())
	}
	if kind.Types != nil {
		return kind.Types(scheme)
	}
	return applyconfigurations.NewTypeConverter(scheme)
}

func newTracker(kind *kinds.Kind, subresource string) *tracker {
	objects := versionsOf(kind)
	types := mergeTypes(kind, objects)
	// Nobody comes to own what their write could not change, though in Kubernetes a resize does.
	ignored := fieldpath.NewSet()
	switch {
	case subresource == "resize":
	case subresource == "status" && kind.StatusAlone:
		ignored = fieldpath.NewSet(fieldpath.MakePathOrDie("spec"), fieldpath.MakePathOrDie("metadata"))
	case subresource == "status", subresource == "approval":
		ignored.Insert(fieldpath.MakePathOrDie("spec"))
	case subresource == "scale", slices.Contains(kind.Subresources, "status"):
		ignored.Insert(fieldpath.MakePathOrDie("status"))
	}
	if unowned := kind.Unowned[subresource]; unowned != "" {
		ignored.Insert(pathOf(strings.Split(unowned, ".")))
	}
	filters := map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(kind.GroupVersion().String()): fieldpath.NewExcludeSetFilter(ignored)}
	// The only error is for a nil type converter.
	manager, _ := managedfields.NewDefaultFieldManager(types, objects, objects, objects, kind.GroupVersionKind, kind.GroupVersion(), subresource, filters)
	return &tracker{manager, types}
}

// trackUpdate gives target's manager the fields in which object differs from current.
func trackUpdate(target Target, current, object kinds.Object) kinds.Object {
	tracked, _ := trackerFor(target).UpdateNoErrors(current, object, target.Manager).(kinds.Object)
	return tracked
}

// sameOwnership reports whether the same managers own the same fields, whenever they took them.
func sameOwnership(a, b []metav1.ManagedFieldsEntry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(b, func(y metav1.ManagedFieldsEntry) bool {
			return x.Manager == y.Manager && x.Operation == y.Operation && x.Subresource == y.Subresource &&
				x.APIVersion == y.APIVersion && bytes.Equal(x.FieldsV1.GetRawBytes(), y.FieldsV1.GetRawBytes())
		})
	})
}
