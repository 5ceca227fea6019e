package volume

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
)

const yes = "yes"

// bind returns what is missing of a binding. It is one transaction, so nobody sees half of one.
func bind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) []client.Write {
	nextClaim, nextVolume := claim.DeepCopy(), volume.DeepCopy()
	if isFree(volume) {
		metav1.SetMetaDataAnnotation(&nextVolume.ObjectMeta, claims.BoundByController, yes)
	}
	if isFree(volume) || volume.Spec.ClaimRef.UID == "" {
		nextVolume.Spec.ClaimRef = referenceTo(claim)
	}
	setPhase(nextVolume, corev1.VolumeBound, "")

	if claim.Spec.VolumeName == "" {
		nextClaim.Spec.VolumeName = volume.Name
		metav1.SetMetaDataAnnotation(&nextClaim.ObjectMeta, claims.BoundByController, yes)
	}
	metav1.SetMetaDataAnnotation(&nextClaim.ObjectMeta, claims.BindCompleted, yes)
	status := &nextClaim.Status
	status.Phase, status.AccessModes = corev1.ClaimBound, volume.Spec.AccessModes

	var told []client.Write
	switch asked := *claim.Spec.Resources.Requests.Storage(); {
	case claim.Status.Phase != corev1.ClaimBound:
		// From here on these two belong to whoever resizes and modifies the volume.
		status.Capacity, status.CurrentVolumeAttributesClassName = volume.Spec.Capacity, volume.Spec.VolumeAttributesClassName
		if claim.Spec.VolumeName == "" && volume.Annotations[claims.ProvisionedBy] == dockervolume.Driver {
			told = append(told, provisioner.Normal(claim, "ProvisioningSucceeded", "Successfully provisioned volume %s", volume.Name))
		}
	case dockervolume.Handle(volume) != "" && asked.Cmp(*status.Capacity.Storage()) > 0:
		// Nothing holds a Docker volume to its size, so growing it only changes the figures.
		if asked.Cmp(*volume.Spec.Capacity.Storage()) > 0 {
			nextVolume.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: asked}
		}
		status.Capacity = nextVolume.Spec.Capacity
		told = append(told, provisioner.Normal(claim, "VolumeResizeSuccessful", "Volume %s now has the size %s", volume.Name, status.Capacity.Storage()))
	}
	writes := append(rewriteVolume(volume, nextVolume), rewriteClaim(claim, nextClaim)...)
	return append(writes, told...)
}

func referenceTo(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
	}
}
