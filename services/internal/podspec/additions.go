package podspec

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// This file checks the two changes to a running pod that have subresources of their own.

// PrepareEphemeral keeps of a write to ephemeralcontainers only those containers.
func PrepareEphemeral(pod, old *corev1.Pod) {
	containers := pod.Spec.EphemeralContainers
	restore(pod, old)
	pod.Spec.EphemeralContainers = containers
	DropGated(&pod.Spec)
}

func restore(pod, old *corev1.Pod) {
	pod.Spec, pod.Status = *old.Spec.DeepCopy(), old.Status
	metav1.ResetObjectMetaForStatus(pod, old)
}

// ValidateEphemeral lets ephemeral containers be added, and neither changed nor removed.
func ValidateEphemeral(at check.Field, pod, old *corev1.Pod) {
	validatePod(at, pod)
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		at.Child("").Forbidden("a static pod cannot have ephemeral containers")
		return
	}
	for _, was := range old.Spec.EphemeralContainers {
		if !slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return !check.Differ(c, was) }) {
			at.Child("spec", ephemeralList).Forbidden(fmt.Sprintf("%q can be neither changed nor removed", was.Name))
		}
	}
}

// PrepareResize keeps of a write to resize only the resources and the policies for resizing.
func PrepareResize(pod, old *corev1.Pod) {
	asked := pod.Spec
	restore(pod, old)
	pod.Spec.Resources = cmp.Or(asked.Resources, pod.Spec.Resources)
	pod.Spec.Containers = resized(pod.Spec.Containers, asked.Containers)
	pod.Spec.InitContainers = resized(pod.Spec.InitContainers, asked.InitContainers)
	completePodResources(&pod.Spec)
}

// resized returns asked itself if that has other containers, for validation to refuse.
func resized(containers, asked []corev1.Container) []corev1.Container {
	if !sameNames(containers, asked) {
		return asked
	}
	for i, c := range asked {
		containers[i].Resources, containers[i].ResizePolicy = c.Resources, c.ResizePolicy
	}
	return containers
}

func sameNames(a, b []corev1.Container) bool {
	return slices.EqualFunc(a, b, func(a, b corev1.Container) bool { return a.Name == b.Name })
}

// ValidateResize lets the amounts of CPU and memory change, within the pod's class of service.
func ValidateResize(at check.Field, pod, old *corev1.Pod) {
	validatePod(at, pod)
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror || isOS(&old.Spec, corev1.Windows) {
		at.Child("").Forbidden("static pods and Windows pods cannot be resized")
		return
	}
	at = at.Child("spec")
	if class := QOSClass(&pod.Spec); class != old.Status.QOSClass {
		at.Invalid(class, "a resize cannot change the pod's class of service")
	}
	if slices.ContainsFunc(old.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil && s.Resources == nil }) {
		at.Forbidden("the pod's node cannot resize it")
	}
	// A list that has other containers is left as it was sent, so nothing more can be said of it.
	if !at.Passes(func() {
		validateSameNames(at.Child(mainList), pod.Spec.Containers, old.Spec.Containers)
		validateSameNames(at.Child(initList), pod.Spec.InitContainers, old.Spec.InitContainers)
	}) {
		return
	}
	if old.Spec.Resources == nil && pod.Spec.Resources != nil && !hasPodResources(&pod.Spec) {
		at.Forbidden(onlyCPUAndMemory)
	}
	var unset corev1.ResourceRequirements
	validateResized(at, at.Child("resources"), ptr.Deref(pod.Spec.Resources, unset), ptr.Deref(old.Spec.Resources, unset))
	for i, c := range pod.Spec.Containers {
		validateResizedContainer(at, at.Child(mainList).Index(i), c, old.Spec.Containers[i])
	}
	for i, c := range pod.Spec.InitContainers {
		at := at.Child(initList).Index(i)
		validateResizedContainer(at, at, c, old.Spec.InitContainers[i])
	}
}

func validateSameNames(at check.Field, containers, old []corev1.Container) {
	if len(containers) != len(old) {
		at.Forbidden("a resize cannot add or remove containers")
		return
	}
	for i, c := range containers {
		if c.Name != old[i].Name {
			at.Index(i).Child("name").Forbidden("a resize cannot rename or reorder containers")
		}
	}
}

const onlyCPUAndMemory = "only cpu and memory resources are mutable"

// validateResizedContainer reports at blamed a change to anything other than CPU and memory.
func validateResizedContainer(blamed, at check.Field, c, old corev1.Container) {
	validateResized(blamed, at.Child("resources"), c.Resources, old.Resources)
	if check.Differ(c.ResizePolicy, old.ResizePolicy) {
		blamed.Forbidden(onlyCPUAndMemory)
	}
}

func validateResized(blamed, at check.Field, now, was corev1.ResourceRequirements) {
	other := func(name corev1.ResourceName) bool { return !isCPUOrMemory(name) }
	compare := func(at check.Field, now, was corev1.ResourceList) {
		for name := range check.Sorted(was) {
			if _, kept := now[name]; !kept {
				at.Forbidden("a resize cannot remove " + string(name))
			}
		}
		if check.Differ(only(now, other), only(was, other)) {
			blamed.Forbidden(onlyCPUAndMemory)
		}
	}
	compare(at.Child("requests"), now.Requests, was.Requests)
	compare(at.Child("limits"), now.Limits, was.Limits)
	if check.Differ(now.Claims, was.Claims) {
		blamed.Forbidden(onlyCPUAndMemory)
	}
}
