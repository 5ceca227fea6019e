package claims

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
)

// DefaultClassAnnotation is "true" on the StorageClass for claims that name none.
const DefaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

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
