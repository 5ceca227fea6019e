package claims

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// The annotations by which the scheduler, the controller and provisioners work together. Kubernetes'
// package for these and for matching links all of client-go, which costs each program 8 MB.
const (
	BindCompleted     = "pv.kubernetes.io/bind-completed"
	BoundByController = "pv.kubernetes.io/bound-by-controller"
	ProvisionedBy     = "pv.kubernetes.io/provisioned-by"
	SelectedNode      = "volume.kubernetes.io/selected-node"
	Provisioner       = "volume.kubernetes.io/storage-provisioner"
	BetaProvisioner   = "volume.beta.kubernetes.io/storage-provisioner"
)

// NoProvisioner stands in a class whose volumes are all made by hand.
const NoProvisioner = "kubernetes.io/no-provisioner"

// Promised reports whether a volume is bound to a claim, or kept for one of its name.
func Promised(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	ref := volume.Spec.ClaimRef
	return ref != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name && (ref.UID == "" || ref.UID == claim.UID)
}

// Reachable reports whether a volume's affinity lets it be used on a node.
func Reachable(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return true
	}
	// A volume's affinity sees only a node's labels. A term that cannot be read matches nothing.
	matches, _ := scheduling.MatchNodeSelectorTerms(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}}, affinity.Required)
	return matches
}

// Mismatch says why a volume does not suit a claim, or returns "". Where the volume is promised to
// the claim, its author has agreed to another class.
func Mismatch(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) string {
	lacks := func(mode corev1.PersistentVolumeAccessMode) bool {
		return !slices.Contains(volume.Spec.AccessModes, mode)
	}
	switch {
	case volume.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0:
		return "requested PV is too small"
	case ClassOfVolume(volume) != ClassOf(claim) && !Promised(volume, claim):
		return "storageClassName does not match"
	case ptr.Deref(volume.Spec.VolumeAttributesClassName, "") != ptr.Deref(claim.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case ptr.Deref(volume.Spec.VolumeMode, corev1.PersistentVolumeFilesystem) != ptr.Deref(claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem):
		return "incompatible volumeMode"
	case slices.ContainsFunc(claim.Spec.AccessModes, lacks):
		return "incompatible accessMode"
	}
	return ""
}

// Choose returns the volume that a claim should have, or nil: the one promised to it, or else the
// smallest of those that are available. With a node, it must be usable there.
func Choose(claim *corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume, node *corev1.Node) (chosen *corev1.PersistentVolume, err error) {
	selector := labels.Everything()
	if claim.Spec.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(claim.Spec.Selector); err != nil {
			return nil, fmt.Errorf("reading the claim's selector: %w", err)
		}
	}
	for _, volume := range volumes {
		if volume.DeletionTimestamp != nil || Mismatch(claim, volume) != "" {
			continue
		}
		usable := node == nil || Reachable(volume, node)
		switch promised := Promised(volume, claim); {
		case promised && usable:
			return volume, nil
		case promised:
			return nil, nil
		case !usable, volume.Spec.ClaimRef != nil, volume.Status.Phase != corev1.VolumeAvailable, !selector.Matches(labels.Set(volume.Labels)):
		case chosen == nil, volume.Spec.Capacity.Storage().Cmp(*chosen.Spec.Capacity.Storage()) < 0:
			chosen = volume
		}
	}
	return chosen, nil
}
