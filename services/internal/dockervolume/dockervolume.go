// Package dockervolume is how a PersistentVolume stands for a Docker volume, and how the controller
// sends a node's agent to create or remove one: an annotation, which the agent takes off when done.
package dockervolume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Stored objects have these names, so they are fixed.
const (
	// Driver is both a StorageClass's provisioner and a PersistentVolume's CSI driver.
	Driver = "docker.wherry.dev"
	// EngineLabel has one value on all the nodes that share an engine, and so its volumes.
	EngineLabel = "wherry.dev/engine"
	// Finalizer keeps a PersistentVolume until its Docker volume has been removed, or is to stay.
	Finalizer = "wherry.dev/docker-volume"
	// CreateOn and RemoveOn are the annotations. Each names a node.
	CreateOn = "wherry.dev/create-on"
	RemoveOn = "wherry.dev/remove-on"
)

// Handle returns the name that the cluster has for a Docker volume, or "" for any other source.
func Handle(volume *corev1.PersistentVolume) string {
	if source := volume.Spec.CSI; source != nil && source.Driver == Driver {
		return source.VolumeHandle
	}
	return ""
}

// Unmade reports whether the Docker volume has yet to be created.
func Unmade(volume *corev1.PersistentVolume) bool {
	_, asked := volume.Annotations[CreateOn]
	return asked && Handle(volume) != ""
}

// Condemned reports whether the data is to be deleted: its claim has gone, and its policy says so.
func Condemned(volume *corev1.PersistentVolume) bool {
	return Handle(volume) != "" && volume.Status.Phase == corev1.VolumeReleased &&
		volume.Spec.ClaimRef != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// Errand is what one node has to do for a volume. It has no Node if there is nothing.
type Errand struct {
	Node string
	// Remove is false for the errand that creates the volume.
	Remove bool
}

// ErrandOf returns a volume's errand. An annotation alone never removes anything.
func ErrandOf(volume *corev1.PersistentVolume) Errand {
	switch {
	case Unmade(volume):
		return Errand{Node: volume.Annotations[CreateOn]}
	case Condemned(volume) && volume.DeletionTimestamp != nil:
		return Errand{Node: volume.Annotations[RemoveOn], Remove: true}
	}
	return Errand{}
}

// Done returns a copy of a volume as it is once its errand has been run.
func Done(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	done := volume.DeepCopy()
	if ErrandOf(volume).Remove {
		delete(done.Annotations, RemoveOn)
		done.Finalizers = slices.DeleteFunc(done.Finalizers, func(name string) bool { return name == Finalizer })
	} else {
		delete(done.Annotations, CreateOn)
	}
	return done
}
