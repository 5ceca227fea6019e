package plan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	podresources "k8s.io/component-helpers/resource"
)

// Hold is why a resize is not carried out: it is Infeasible or Deferred. Its zero value is none.
type Hold struct{ Reason, Message string }

// Judge decides whether a node has room for a resized pod beside the requests of its other pods.
func Judge(pod *corev1.Pod, allocatable corev1.ResourceList, others []corev1.ResourceList) (hold Hold) {
	wanted, had := Requests(pod), Requests(AsReported(pod, pod.Status))
	for _, name := range resizable {
		number := func(list corev1.ResourceList) int64 {
			if name == corev1.ResourceCPU {
				return list.Cpu().MilliValue()
			}
			return list.Memory().Value()
		}
		var used int64
		for _, other := range others {
			used += number(other)
		}
		switch amount := wanted.Name(name, resource.DecimalSI); {
		case amount.Cmp(had[name]) <= 0:
		case amount.Cmp(allocatable[name]) > 0:
			return Hold{corev1.PodReasonInfeasible, fmt.Sprintf("Node didn't have enough capacity: %s, requested: %d, capacity: %d", name, number(wanted), number(allocatable))}
		case number(wanted)+used > number(allocatable):
			hold = Hold{corev1.PodReasonDeferred, fmt.Sprintf("Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, number(wanted), used, number(allocatable))}
		}
	}
	return hold
}

// Requests returns what a pod's spec asks of its node.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	return podresources.PodRequests(pod, podresources.PodResourcesOptions{})
}

// AsReported returns a pod with the resources that a status says are in force, where it says so.
func AsReported(pod *corev1.Pod, status corev1.PodStatus) *corev1.Pod {
	reported := func(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.Container {
		containers = slices.Clone(containers)
		for i, c := range containers {
			if had := statusOf(statuses, c.Name).Resources; had != nil {
				containers[i].Resources = *had
			}
		}
		return containers
	}
	had := *pod
	had.Spec.InitContainers = reported(pod.Spec.InitContainers, status.InitContainerStatuses)
	had.Spec.Containers = reported(pod.Spec.Containers, status.ContainerStatuses)
	had.Spec.Resources = cmp.Or(status.Resources, pod.Spec.Resources)
	return &had
}

// Granted returns the pod with the resources that it may have: its spec's, unless those are held back.
func (o Observed) Granted() *corev1.Pod {
	if o.Hold.Reason == "" {
		return o.Pod
	}
	return AsReported(o.Pod, o.Status)
}

// Resized reports whether a pod's spec has other resources than its status.
func Resized(pod *corev1.Pod) bool {
	had := AsReported(pod, pod.Status)
	same := func(a, b corev1.Container) bool { return sameAmounts(&a.Resources, &b.Resources) }
	return !slices.EqualFunc(pod.Spec.Containers, had.Spec.Containers, same) || !slices.EqualFunc(pod.Spec.InitContainers, had.Spec.InitContainers, same) ||
		pod.Spec.Resources != nil && !sameAmounts(pod.Spec.Resources, had.Spec.Resources)
}

func sameAmounts(a, b *corev1.ResourceRequirements) bool {
	return equality.Semantic.DeepEqual(a.Requests, b.Requests) && equality.Semantic.DeepEqual(a.Limits, b.Limits)
}
