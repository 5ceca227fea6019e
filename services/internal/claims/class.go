package claims

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// DefaultClassAnnotation is "true" on the StorageClass for claims that name none.
const DefaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// ClassOf returns the name of a claim's class, which is "" if it has none.
func ClassOf(claim *corev1.PersistentVolumeClaim) string {
	return className(claim.ObjectMeta, ptr.Deref(claim.Spec.StorageClassName, ""))
}

// ClassOfVolume is ClassOf for a volume.
func ClassOfVolume(volume *corev1.PersistentVolume) string {
	return className(volume.ObjectMeta, volume.Spec.StorageClassName)
}

// className prefers the annotation that the field has replaced.
func className(meta metav1.ObjectMeta, field string) string {
	if metav1.HasAnnotation(meta, corev1.BetaStorageClassAnnotation) {
		return meta.Annotations[corev1.BetaStorageClassAnnotation]
	}
	return field
}

// WantsDefaultClass reports whether a claim is silent about its class, which differs from asking for none.
func WantsDefaultClass(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.StorageClassName == nil && !metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation)
}

// DefaultClass returns the newest of the classes that are marked as the default, or nil.
func DefaultClass(classes []*storagev1.StorageClass) *storagev1.StorageClass {
	marked := slices.DeleteFunc(slices.Clone(classes), func(class *storagev1.StorageClass) bool {
		return class.Annotations[DefaultClassAnnotation] != "true" && class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] != "true"
	})
	if len(marked) == 0 {
		return nil
	}
	return slices.MinFunc(marked, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}
