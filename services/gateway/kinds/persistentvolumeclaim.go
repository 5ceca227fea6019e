package kinds

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// PersistentVolumeClaim asks for a volume that outlives pods.
var PersistentVolumeClaim = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
	Plural:           "persistentvolumeclaims",
	ShortNames:       []string{"pvc"},
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Status", "Whether the claim has a volume."),
		text("Volume", "The volume that it is bound to."),
		capacityColumn, accessModesColumn, storageClassColumn, attributesClassColumn, ageColumn, volumeModeColumn,
	},
}, rules[corev1.PersistentVolumeClaim]{
	list:     &corev1.PersistentVolumeClaimList{},
	defaults: defaultClaim,
	prepare:  prepareClaim,
	validate: func(at check.Field, c, old *corev1.PersistentVolumeClaim) {
		podspec.ValidateClaimSpec(at.Child("spec"), &c.Spec)
		if old != nil {
			validateClaimUpdate(at, c, old)
		}
	},
	warnings: func(c, _ *corev1.PersistentVolumeClaim) []string { return classAnnotationWarnings(c) },
	parts: map[string]part[corev1.PersistentVolumeClaim]{
		"status": {func(c, old *corev1.PersistentVolumeClaim) {
			c.Spec = old.Spec
			c.Status.HealthStatus = nil // Gate: CSIVolumeHealth.
		}, validateClaimStatus},
	},
	cells: func(c *corev1.PersistentVolumeClaim) []any {
		var capacity, modes string
		if c.Spec.VolumeName != "" {
			capacity, modes = c.Status.Capacity.Storage().String(), shortAccessModes(c.Status.AccessModes)
		}
		return []any{
			c.Name, phaseOrTerminating(c, string(c.Status.Phase)), c.Spec.VolumeName, capacity, modes,
			storageClassOf(c, ptr.Deref(c.Spec.StorageClassName, "")), ptr.Deref(c.Spec.VolumeAttributesClassName, unset),
			age(c), string(ptr.Deref(c.Spec.VolumeMode, unset)),
		}
	},
})

func defaultClaim(c *corev1.PersistentVolumeClaim) {
	podspec.DefaultClaimSpec(&c.Spec)
	c.Status.Phase = cmp.Or(c.Status.Phase, corev1.ClaimPending)
	podspec.RoundUp(c.Status.Capacity, c.Status.AllocatedResources)
}

func prepareClaim(c, old *corev1.PersistentVolumeClaim) {
	c.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	if old != nil {
		c.Status = old.Status
	}
	spec := &c.Spec
	if ref := spec.DataSourceRef; ref != nil && ptr.Deref(ref.Namespace, "") != "" && (old == nil || old.Spec.DataSourceRef == nil) {
		spec.DataSourceRef = nil // Gate: CrossNamespaceVolumeDataSource.
	}
	// The older field, by itself, takes only a claim or a snapshot. Otherwise each mirrors the other.
	switch source, ref := spec.DataSource, spec.DataSourceRef; {
	case source == nil && ref != nil:
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	case source == nil || ref != nil:
	case source.Kind == "PersistentVolumeClaim" && ptr.Deref(source.APIGroup, "") == "",
		source.Kind == "VolumeSnapshot" && ptr.Deref(source.APIGroup, "") == "snapshot.storage.k8s.io",
		old != nil && old.Spec.DataSource != nil:
		spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	default:
		spec.DataSource = nil
	}
}

func validateClaimUpdate(at check.Field, c, old *corev1.PersistentVolumeClaim) {
	const annotation = corev1.BetaStorageClassAnnotation
	at.Child("metadata", "annotations").Key(annotation).Immutable(c.Annotations[annotation], old.Annotations[annotation])
	at.Child("volumeMode").Immutable(c.Spec.VolumeMode, old.Spec.VolumeMode)

	// Each change that is allowed is evened out, so any difference that remains is forbidden.
	at, spec, was := at.Child("spec"), c.Spec.DeepCopy(), old.Spec.DeepCopy()
	was.VolumeName = cmp.Or(was.VolumeName, spec.VolumeName)
	if class, annotated := old.Annotations[annotation]; !annotated || class == ptr.Deref(spec.StorageClassName, "") {
		was.StorageClassName = cmp.Or(was.StorageClassName, spec.StorageClassName)
	}
	size := spec.Resources.Requests.Storage()
	if c.Status.Phase == corev1.ClaimBound && spec.Resources.Requests != nil {
		delete(spec.Resources.Requests, corev1.ResourceStorage)
		delete(was.Resources.Requests, corev1.ResourceStorage)
		was.VolumeAttributesClassName = spec.VolumeAttributesClassName
	}
	if check.Differ(spec, was) {
		at.Forbidden("spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	}
	if size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		at.Child("resources", "requests", "storage").Forbidden("can only shrink to more than status.capacity")
	}
	if class := spec.VolumeAttributesClassName; ptr.Deref(class, "") == "" && old.Status.CurrentVolumeAttributesClassName != nil &&
		!ptr.Equal(class, old.Spec.VolumeAttributesClassName) {
		at.Child("volumeAttributesClassName").Forbidden("cannot be removed once a class has been applied")
	}
}

func validateClaimStatus(at check.Field, c, _ *corev1.PersistentVolumeClaim) {
	at, status := at.Child("status"), &c.Status
	for name, amount := range check.Sorted(status.Capacity) {
		at.Child("capacity").Key(string(name)).NotNegativeQuantity(&amount)
	}
	for name, amount := range check.Sorted(status.AllocatedResources) {
		if at := at.Child("allocatedResources").Key(string(name)); at.Passes(func() { at.NotNegativeQuantity(&amount) }) {
			validateClaimResource(at.Root().Child("status", "allocatedResources"), name)
		}
	}
	for name, state := range check.Sorted(status.AllocatedResourceStatuses) {
		at := at.Child("allocatedResourceStatuses")
		validateClaimResource(at, name)
		check.OneOf(at, &state, corev1.PersistentVolumeClaimControllerResizeInProgress, corev1.PersistentVolumeClaimControllerResizeInfeasible,
			corev1.PersistentVolumeClaimNodeResizePending, corev1.PersistentVolumeClaimNodeResizeInProgress, corev1.PersistentVolumeClaimNodeResizeInfeasible)
	}
}

func validateClaimResource(at check.Field, name corev1.ResourceName) {
	if at.Passes(func() { at.QualifiedName(string(name)) }) && podspec.IsNative(name) {
		check.OneOf(at, &name, corev1.ResourceStorage)
	}
}
