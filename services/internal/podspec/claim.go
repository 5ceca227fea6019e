package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

func validateEphemeralVolume(at check.Field, s *corev1.EphemeralVolumeSource) {
	at = at.Child("volumeClaimTemplate")
	if s.VolumeClaimTemplate == nil {
		at.Required("")
		return
	}
	ValidateClaimMetadata(at.Child("metadata"), &s.VolumeClaimTemplate.ObjectMeta)
	ValidateClaimSpec(at.Child("spec"), &s.VolumeClaimTemplate.Spec)
}

// ValidateClaimMetadata checks the metadata in a template of claims, to volumes or to devices.
func ValidateClaimMetadata(at check.Field, meta *metav1.ObjectMeta) {
	at.Child("labels").Labels(meta.Labels)
	at.Child("annotations").Annotations(meta.Annotations)
	at.Forbid("a claim's template can only have labels and annotations", map[string]bool{
		"name":                       meta.Name != "",
		"generateName":               meta.GenerateName != "",
		"namespace":                  meta.Namespace != "",
		"uid":                        meta.UID != "",
		"resourceVersion":            meta.ResourceVersion != "",
		"generation":                 meta.Generation != 0,
		"creationTimestamp":          !meta.CreationTimestamp.IsZero(),
		"deletionTimestamp":          meta.DeletionTimestamp != nil,
		"deletionGracePeriodSeconds": meta.DeletionGracePeriodSeconds != nil,
		"ownerReferences":            len(meta.OwnerReferences) > 0,
		"finalizers":                 len(meta.Finalizers) > 0,
		"managedFields":              len(meta.ManagedFields) > 0,
	})

}

// ValidateClaimSpec checks what a claim to a volume asks for.
func ValidateClaimSpec(at check.Field, claim *corev1.PersistentVolumeClaimSpec) {
	ValidateAccessModes(at.Child("accessModes"), claim.AccessModes)
	at.Child("selector").Selector(claim.Selector)
	if size, found := claim.Resources.Requests[corev1.ResourceStorage]; !found {
		at.Child("resources").Key("storage").Required("")
	} else if size.Sign() <= 0 {
		at.Child("resources").Key("storage").Invalid(size.String(), "must be greater than 0")
	}
	at.Child("storageClassName").Optional(ptr.Deref(claim.StorageClassName, ""), validation.IsDNS1123Subdomain)
	at.Child("volumeAttributesClassName").Optional(ptr.Deref(claim.VolumeAttributesClassName, ""), validation.IsDNS1123Subdomain)
	check.OneOf(at.Child("volumeMode"), claim.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)

	source, ref := claim.DataSource, claim.DataSourceRef
	if source != nil {
		validateDataSource(at.Child("dataSource"), source.APIGroup, source.Kind, source.Name)
	}
	if ref != nil {
		validateDataSource(at.Child("dataSourceRef"), ref.APIGroup, ref.Kind, ref.Name)
		at.Child("dataSourceRef", "namespace").Optional(ptr.Deref(ref.Namespace, ""), validation.IsDNS1123Label)
	}
	switch {
	case source == nil || ref == nil:
	case ptr.Deref(ref.Namespace, "") != "":
		at.Invalid("dataSource", "cannot be set together with dataSourceRef.namespace")
	case !ptr.Equal(source.APIGroup, ref.APIGroup) || source.Kind != ref.Kind || source.Name != ref.Name:
		at.Invalid("dataSource", "must agree with dataSourceRef")
	}
}

// ValidateAccessModes checks the ways in which a volume can be mounted.
func ValidateAccessModes(at check.Field, modes []corev1.PersistentVolumeAccessMode) {
	at.NotEmpty(len(modes))
	known := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod}
	for _, mode := range modes {
		check.OneOf(at, &mode, known...)
		if mode != corev1.ReadWriteOncePod && slices.Contains(known, mode) && slices.Contains(modes, corev1.ReadWriteOncePod) {
			at.Forbidden("ReadWriteOncePod excludes every other mode")
		}
	}
}

func validateDataSource(at check.Field, group *string, kind, name string) {
	at.Child("name").Present(name)
	at.Child("kind").Present(kind)
	at.Child("apiGroup").Optional(ptr.Deref(group, ""), validation.IsDNS1123Subdomain)
	if ptr.Deref(group, "") == "" && kind != "PersistentVolumeClaim" {
		at.Invalid(kind, "without an apiGroup, the kind must be PersistentVolumeClaim")
	}
}
