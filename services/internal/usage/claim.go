package usage

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// storageClassInfix follows a class's name in "gold.storageclass.storage.k8s.io/requests.storage".
const storageClassInfix = ".storageclass.storage.k8s.io/"

func claimAmounts(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	// Asking for less does not give back what an expansion has already been granted.
	size := claim.Spec.Resources.Requests.Storage().DeepCopy()
	if allocated := claim.Status.AllocatedResources.Storage(); allocated.Cmp(size) > 0 {
		size = allocated.DeepCopy()
	}
	size.RoundUp(0)
	amounts := corev1.ResourceList{corev1.ResourceRequestsStorage: size}
	if class := cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, "")); class != "" {
		prefix := corev1.ResourceName(class + storageClassInfix)
		amounts[prefix+corev1.ResourceRequestsStorage], amounts[prefix+claims] = size, count(1)
	}
	return amounts
}

func claimScopes(claim *corev1.PersistentVolumeClaim) map[corev1.ResourceQuotaScope]membership {
	return map[corev1.ResourceQuotaScope]membership{corev1.ResourceQuotaScopeVolumeAttributesClass: ofClasses(
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	)}
}
