package kinds

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type (
	podSpec      = corev1.PodSpec
	container    = corev1.Container
	volumeSource = corev1.VolumeSource
)

// podGaps is the part of gaps that is about pods, and so about their templates.
var podGaps = []gap{
	inPod("hostUsers", notStarted, func(s *podSpec) bool { return is(s.HostUsers, false) }),
	inPod("runtimeClassName", notStarted, func(s *podSpec) bool { return s.RuntimeClassName != nil }),
	inPod("resourceClaims", notStarted, func(s *podSpec) bool { return len(s.ResourceClaims) > 0 }),
	inPod("os", "Only a Linux pod is started.", func(s *podSpec) bool { return s.OS != nil && s.OS.Name != corev1.Linux }),
	inPod("resources.limits", "They are divided among the containers, which cannot borrow from each other.", func(s *podSpec) bool {
		return s.Resources != nil && len(s.Resources.Limits) > 0 && len(s.Containers)+len(s.InitContainers) > 1
	}),

	inContainer("resources.limits", "Those of huge pages are not enforced.", func(c container) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(c.Resources.Limits)), func(name corev1.ResourceName) bool {
			return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		})
	}),
	inContainer("volumeDevices", notStarted, func(c container) bool { return len(c.VolumeDevices) > 0 }),

	inVolume("", "With a source other than emptyDir, configMap, secret, downwardAPI, projected, hostPath, image, persistentVolumeClaim and ephemeral, the pod is not started.", func(v volumeSource) bool {
		return v.EmptyDir == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.Projected == nil &&
			v.HostPath == nil && v.Image == nil && v.PersistentVolumeClaim == nil && v.Ephemeral == nil
	}),
	inVolume(".emptyDir.medium", "With a medium other than Memory, the pod is not started.", func(v volumeSource) bool {
		return v.EmptyDir != nil && v.EmptyDir.Medium != "" && v.EmptyDir.Medium != corev1.StorageMediumMemory
	}),
}

func inPod(field, effect string, used func(*podSpec) bool) gap {
	return gap{"Pod", "spec." + field, effect, func(o Object) bool { return used(&o.(*corev1.Pod).Spec) }}
}

func inContainer(field, effect string, used func(container) bool) gap {
	return inPod("containers[]."+field, effect, func(s *podSpec) bool {
		return slices.ContainsFunc(s.Containers, used) || slices.ContainsFunc(s.InitContainers, used)
	})
}

func inVolume(field, effect string, used func(volumeSource) bool) gap {
	return inPod("volumes[]"+field, effect, func(s *podSpec) bool {
		return slices.ContainsFunc(s.Volumes, func(v corev1.Volume) bool { return used(v.VolumeSource) })
	})
}
