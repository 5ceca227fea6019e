package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shell runs a script in a container of a pod whose image has a shell. It must succeed.
func (u *User) Shell(pod, container, script string) string {
	u.t.Helper()
	return u.Kubectl("exec", pod, "-c", container, "--", "sh", "-ec", script)
}

// StatusOf returns the status of any of a pod's containers, which is empty until there is one.
func StatusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// ConditionOf returns one of a pod's conditions, which is empty if it has none of that type.
func ConditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
