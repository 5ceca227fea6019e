package recipe

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/dockervolume"
)

// External is one of a pod's volumes that does not lie in the agent's own folders.
type External struct {
	// Handle names a Docker volume. Without one, the volume is Path on the engine's host.
	Handle, Path string
	// Type is what has to be there.
	Type     corev1.HostPathType
	ReadOnly bool
	// Owned says that the pod's fsGroup applies.
	Owned bool
	// Problem, if not empty, says why the volume cannot be mounted yet, and Refusal why it never can.
	Problem, Refusal string
}

// externals returns a pod's host paths and claims, by the names of its volumes.
func externals(s *cache.State, pod *corev1.Pod) map[string]External {
	found := map[string]External{}
	for _, volume := range pod.Spec.Volumes {
		if ref, isClaim := claims.Behind(pod, volume); isClaim {
			found[volume.Name] = behindClaim(s, pod, volume, ref)
		} else if volume.HostPath != nil {
			found[volume.Name] = onHost(volume.HostPath)
		}
	}
	return found
}

func onHost(source *corev1.HostPathVolumeSource) External {
	return External{Path: source.Path, Type: ptr.Deref(source.Type, corev1.HostPathUnset)}
}

func behindClaim(s *cache.State, pod *corev1.Pod, volume corev1.Volume, ref cache.Ref) External {
	waiting := func(format string, args ...any) External {
		return External{Problem: fmt.Sprintf("error processing PVC %s/%s: ", ref.Namespace, ref.Name) + fmt.Sprintf(format, args...)}
	}
	claim, ok := cache.PersistentVolumeClaims.Get(s, ref.Namespace, ref.Name)
	if !ok {
		return waiting("persistentvolumeclaim %q not found", ref.Name)
	}
	if err := ephemeral.VolumeIsForPod(pod, claim); volume.Ephemeral != nil && err != nil {
		return waiting("%v", err)
	}
	bound, ok := cache.PersistentVolumes.Get(s, "", claim.Spec.VolumeName)
	if !ok || claim.Status.Phase != corev1.ClaimBound || bound.Spec.ClaimRef == nil || bound.Spec.ClaimRef.UID != claim.UID {
		return waiting("PVC is not bound")
	}
	if node, _ := cache.Nodes.Get(s, "", pod.Spec.NodeName); !reaches(node, bound) {
		return waiting("NodeAffinity check failed for volume %q", bound.Name)
	}
	if dockervolume.Unmade(bound) {
		return waiting("volume %q is being created", bound.Name)
	}
	external := sourceOf(bound)
	external.ReadOnly = external.ReadOnly || volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly
	return external
}

func reaches(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	required := ptr.Deref(volume.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required
	if required == nil {
		return true
	}
	matches, err := scheduling.MatchNodeSelectorTerms(node, required)
	return matches && err == nil
}

func sourceOf(volume *corev1.PersistentVolume) External {
	spec := &volume.Spec
	what := kindOf(spec.PersistentVolumeSource)
	switch {
	case ptr.Deref(spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		what = "the volumeMode Block"
	case dockervolume.Handle(volume) != "":
		return External{Handle: dockervolume.Handle(volume), ReadOnly: spec.CSI.ReadOnly, Owned: true}
	case spec.HostPath != nil:
		return onHost(spec.HostPath)
	case spec.Local != nil:
		return External{Path: spec.Local.Path, Type: corev1.HostPathDirectory, Owned: true}
	case spec.CSI != nil:
		what = "the CSI driver " + spec.CSI.Driver
	}
	return External{Refusal: fmt.Sprintf("Wherry cannot mount %s (PersistentVolume %q); use a hostPath or local volume, or a claim of the class standard", what, volume.Name)}
}

// Refusal says why one of the pod's claims can never be mounted, if that is so.
func (s Sources) Refusal() string {
	for _, name := range slices.Sorted(maps.Keys(s.External)) {
		if refusal := s.External[name].Refusal; refusal != "" {
			return refusal
		}
	}
	return ""
}
