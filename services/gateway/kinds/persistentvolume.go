package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// PersistentVolume is a piece of storage that a claim can be bound to.
var PersistentVolume = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("PersistentVolume"),
	Plural:           "persistentvolumes",
	ShortNames:       []string{"pv"},
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn, capacityColumn, accessModesColumn,
		text("Reclaim Policy", "What becomes of the volume when its claim is deleted."),
		text("Status", "Whether the volume is bound."),
		text("Claim", "The claim that it is bound to."),
		storageClassColumn, attributesClassColumn,
		text("Reason", "Why the volume has failed."),
		ageColumn, volumeModeColumn,
	},
}, rules[corev1.PersistentVolume]{
	list: &corev1.PersistentVolumeList{},
	defaults: func(v *corev1.PersistentVolume) {
		v.Status.Phase = cmp.Or(v.Status.Phase, corev1.VolumePending)
		v.Spec.PersistentVolumeReclaimPolicy = cmp.Or(v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		v.Spec.VolumeMode = cmp.Or(v.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		podspec.DefaultPersistent(&v.Spec)
	},
	prepare: func(v, old *corev1.PersistentVolume) {
		v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: now()}
		if old != nil {
			v.Status = old.Status
		}
	},
	validate: validateVolume,
	warnings: func(v, _ *corev1.PersistentVolume) []string {
		warnings := classAnnotationWarnings(v)
		if v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
			warnings = append(warnings, "spec.persistentVolumeReclaimPolicy: Recycle is deprecated; use a StorageClass")
		}
		return warnings
	},
	parts: map[string]part[corev1.PersistentVolume]{"status": {prepare: prepareVolumeStatus}},
	cells: func(v *corev1.PersistentVolume) []any {
		spec, claim := &v.Spec, ""
		if ref := spec.ClaimRef; ref != nil {
			claim = ref.Namespace + "/" + ref.Name
		}
		return []any{
			v.Name, spec.Capacity.Storage().String(), shortAccessModes(spec.AccessModes), string(spec.PersistentVolumeReclaimPolicy),
			phaseOrTerminating(v, string(v.Status.Phase)), claim, storageClassOf(v, spec.StorageClassName),
			ptr.Deref(spec.VolumeAttributesClassName, unset), v.Status.Reason, age(v), string(ptr.Deref(spec.VolumeMode, unset)),
		}
	},
})

func prepareVolumeStatus(v, old *corev1.PersistentVolume) {
	v.Spec = old.Spec
	changed := &v.Status.LastPhaseTransitionTime
	if v.Status.Phase == old.Status.Phase {
		*changed = cmp.Or(*changed, old.Status.LastPhaseTransitionTime)
	} else if *changed == nil || (*changed).Equal(old.Status.LastPhaseTransitionTime) {
		*changed = now()
	}
}

func validateVolume(at check.Field, v, old *corev1.PersistentVolume) {
	spec := &v.Spec
	podspec.ValidatePersistent(at.Child("spec"), spec, v.Name)
	if _, found := v.Annotations[corev1.MountOptionAnnotation]; found && !takesMountOptions(spec) {
		at.Child("metadata", "annotations", corev1.MountOptionAnnotation).Forbidden("this type of volume takes no mount options")
	}
	if old == nil {
		return
	}
	source := *spec.PersistentVolumeSource.DeepCopy()
	if source.CSI != nil && old.Spec.CSI != nil && old.Spec.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil // It may be added.
	}
	if check.Differ(source, old.Spec.PersistentVolumeSource) {
		at.Child("spec", "persistentvolumesource").Forbidden("the volume's source is immutable after creation")
	}
	at.Child("volumeMode").Immutable(spec.VolumeMode, old.Spec.VolumeMode)
	if old.Spec.NodeAffinity != nil {
		at.Child("nodeAffinity").Immutable(spec.NodeAffinity, old.Spec.NodeAffinity)
	}
	if old.Spec.VolumeAttributesClassName != nil && spec.VolumeAttributesClassName == nil {
		at.Child("spec", "volumeAttributesClassName").Forbidden("cannot be removed")
	}
}

func takesMountOptions(s *corev1.PersistentVolumeSpec) bool {
	return check.Count(s.GCEPersistentDisk != nil, s.AWSElasticBlockStore != nil, s.Glusterfs != nil, s.NFS != nil, s.RBD != nil,
		s.Quobyte != nil, s.ISCSI != nil, s.Cinder != nil, s.CephFS != nil, s.AzureFile != nil, s.VsphereVolume != nil,
		s.AzureDisk != nil, s.PhotonPersistentDisk != nil) > 0
}

// The rest of this file is shared with claims.

var (
	capacityColumn        = text("Capacity", "The size of the volume.")
	accessModesColumn     = text("Access Modes", "The ways in which it can be mounted.")
	storageClassColumn    = text("StorageClass", "Its class of storage.")
	attributesClassColumn = text("VolumeAttributesClass", "Its class of attributes.")
	volumeModeColumn      = wide(text("VolumeMode", "Filesystem or Block."))
)

func shortAccessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	for i, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			short = append(short, []string{"RWO", "ROX", "RWX", "RWOP"}[i])
		}
	}
	return joined(short, "")
}

func phaseOrTerminating(object metav1.Object, phase string) string {
	if object.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return phase
}

func storageClassOf(object metav1.Object, inSpec string) string {
	if class, found := object.GetAnnotations()[corev1.BetaStorageClassAnnotation]; found {
		return class
	}
	return inSpec
}

func classAnnotationWarnings(object metav1.Object) []string {
	if _, found := object.GetAnnotations()[corev1.BetaStorageClassAnnotation]; found {
		return []string{"metadata.annotations[" + corev1.BetaStorageClassAnnotation + "]: is deprecated; use spec.storageClassName"}
	}
	return nil
}
