package kinds

import (
	"cmp"
	"math"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// CSIDriver says what a driver of volumes needs and supports.
var CSIDriver = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("CSIDriver"),
	Plural:           "csidrivers",
	ReturnDeleted:    true,
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		boolean("AttachRequired", "Whether a volume is attached before it is mounted."),
		boolean("PodInfoOnMount", "Whether the driver is told of the pod."),
		boolean("StorageCapacity", "Whether the driver reports its capacity."),
		text("TokenRequests", "The audiences of the tokens that the driver gets."),
		boolean("RequiresRepublish", "Whether a mounted volume is published again and again."),
		text("Modes", "Persistent, Ephemeral or both."),
		ageColumn,
	},
}, rules[storagev1.CSIDriver]{
	list: &storagev1.CSIDriverList{},
	defaults: func(d *storagev1.CSIDriver) {
		s := &d.Spec
		s.AttachRequired = cmp.Or(s.AttachRequired, new(true))
		for _, flag := range []**bool{&s.PodInfoOnMount, &s.StorageCapacity, &s.RequiresRepublish, &s.SELinuxMount, &s.PreventPodSchedulingIfMissing} {
			*flag = cmp.Or(*flag, new(false))
		}
		s.FSGroupPolicy = cmp.Or(s.FSGroupPolicy, new(storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy))
		if len(s.VolumeLifecycleModes) == 0 {
			s.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
		}
	},
	validate:     validateCSIDriver,
	changed:      func(d, old *storagev1.CSIDriver) bool { return check.Differ(d.Spec, old.Spec) },
	startsAtZero: true,
	cells: func(d *storagev1.CSIDriver) []any {
		s := &d.Spec
		var audiences, modes []string
		for _, request := range s.TokenRequests {
			audiences = append(audiences, request.Audience)
		}
		for _, mode := range s.VolumeLifecycleModes {
			modes = append(modes, string(mode))
		}
		return []any{
			d.Name, ptr.Deref(s.AttachRequired, true), ptr.Deref(s.PodInfoOnMount, false), ptr.Deref(s.StorageCapacity, false),
			joined(audiences, unset), ptr.Deref(s.RequiresRepublish, false), joined(modes, none), age(d),
		}
	},
})

const (
	minTokenSeconds      = 10 * 60
	maxTokenSeconds      = 1 << 32
	minAllocatablePeriod = 10
)

func validateCSIDriver(at check.Field, d, old *storagev1.CSIDriver) {
	at, s := at.Child("spec"), &d.Spec
	check.OneOf(at.Child("fsGroupPolicy"), s.FSGroupPolicy,
		storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	check.Between(at.Child("nodeAllocatableUpdatePeriodSeconds"), s.NodeAllocatableUpdatePeriodSeconds, minAllocatablePeriod, math.MaxInt64)
	for _, mode := range s.VolumeLifecycleModes {
		check.OneOf(at.Child("volumeLifecycleModes"), &mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)
	}
	audiences := check.Unique[string]{}
	for i, request := range s.TokenRequests {
		if at := at.Child("tokenRequests").Index(i); audiences.Add(at.Child("audience"), request.Audience) {
			check.Between(at.Child("expirationSeconds"), request.ExpirationSeconds, minTokenSeconds, maxTokenSeconds)
		}
	}
	if s.ServiceAccountTokenInSecrets != nil && len(s.TokenRequests) == 0 {
		at.Child("serviceAccountTokenInSecrets").Invalid(*s.ServiceAccountTokenInSecrets, "needs tokenRequests")
	}
	if old != nil {
		at.Child("attachedRequired").Immutable(s.AttachRequired, old.Spec.AttachRequired) // Kubernetes spells the path so.
		at.Child("volumeLifecycleModes").Immutable(s.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes)
	}
}
