package pipeline

import (
	"bytes"
	"crypto/sha256"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"wherry.dev/wherry/services/gateway/kinds"
)

// The managedFields of this many outlines of a kind are kept, if they are no larger than this.
const (
	outlinesKept = 128
	largestKept  = 8 << 10
)

// tracker keeps the managedFields of one subresource of one kind.
type tracker struct {
	*managedfields.FieldManager
	types managedfields.TypeConverter
	// created has the managedFields of recent creations, by their outlines.
	created *lru.Cache
	// routine has the recent updates that changed nothing in managedFields but their manager's time.
	routine *lru.Cache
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
	return &tracker{manager, types, lru.New(outlinesKept), lru.New(outlinesKept)}
}

// track gives target's manager the fields in which object differs from current.
func track(target Target, current, object kinds.Object) kinds.Object {
	tracked, _ := trackerFor(target).UpdateNoErrors(current, object, target.Manager).(kinds.Object)
	return tracked
}

// edited identifies what an update does to managedFields.
type edited struct {
	outlines [sha256.Size]byte
	edits    string
}

// trackUpdate is track, with a short cut for a manager who sets its own fields again, as in a heartbeat.
func trackUpdate(target Target, current, object kinds.Object) kinds.Object {
	before, now := current.GetManagedFields(), time.Now().UTC()
	if target.Kind.Custom != nil || !wroteLast(target.Manager, before, now) ||
		object.GetManagedFields() != nil && !reflect.DeepEqual(object.GetManagedFields(), before) {
		return track(target, current, object)
	}
	edits, plain := editsOf(current, object)
	if !plain {
		return track(target, current, object)
	}
	last := len(before) - 1
	routine, key := trackerFor(target).routine, edited{outlineOf(target.Manager, current, object), string(edits)}
	if _, known := routine.Get(key); known {
		after := slices.Clone(before)
		after[last].Time = &metav1.Time{Time: now}
		object.SetManagedFields(after)
		return object
	}
	object = track(target, current, object)
	if after := object.GetManagedFields(); sameOwnership(before, after) && after[last].Manager == target.Manager && !after[last].Time.Equal(before[last].Time) {
		routine.Add(key, nil)
	}
	return object
}

// wroteLast reports whether the last of entries is manager's, and will still be that with the time now.
func wroteLast(manager string, entries []metav1.ManagedFieldsEntry, now time.Time) bool {
	last := len(entries) - 1
	return last >= 0 && entries[last].Manager == manager && !slices.ContainsFunc(entries[:last], func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager || e.Time == nil || e.Time.Unix() >= now.Unix()
	})
}

// trackCreation gives target's manager all the fields of a new object. Working them out takes longer than
// the rest of a creation, so it is done once for objects that have the same outline.
func trackCreation(target Target, object kinds.Object) kinds.Object {
	if target.Kind.Custom != nil || object.GetManagedFields() != nil {
		return track(target, target.Kind.New(), object)
	}
	created, key := trackerFor(target).created, outlineOf(target.Manager, object)
	kept, _ := created.Get(key)
	if known, ok := kept.(*metav1.ManagedFieldsEntry); ok {
		entry := known.DeepCopy()
		entry.Time = &metav1.Time{Time: time.Now().UTC()}
		object.SetManagedFields([]metav1.ManagedFieldsEntry{*entry})
		return object
	}
	object = track(target, target.Kind.New(), object)
	if entries := object.GetManagedFields(); len(entries) == 1 && entries[0].Size() <= largestKept {
		created.Add(key, entries[0].DeepCopy())
	}
	return object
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
