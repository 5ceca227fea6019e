package placement

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// Pod is a pod with what choices need to know of it, worked out once.
type Pod struct {
	*corev1.Pod
	requests   corev1.ResourceList
	ports      []hostPort
	controller types.UID
	priority   int32
	claims     []claimUse
	// expected marks a pod that only has room reserved, and so attracts no other.
	expected bool
	// attracts and repels are its required affinity and anti-affinity; prefers has both kinds
	// of preference, an aversion with a negative weight.
	attracts, repels, prefers []term
}

// NewPod prepares a pod.
func NewPod(pod *corev1.Pod) *Pod {
	p := &Pod{Pod: pod, requests: requestsOf(pod), ports: hostPortsOf(pod), controller: controllerOf(pod)}
	p.priority, p.claims = scheduling.PodPriority(pod), claimUsesOf(pod)
	p.attracts, p.repels, p.prefers = termsOf(pod)
	return p
}

func controllerOf(pod *corev1.Pod) types.UID {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return controller.UID
	}
	return ""
}

// Alike reports whether two versions of a bound pod count the same in every choice.
func Alike(a, b *corev1.Pod) bool {
	return a.UID == b.UID && a.Generation == b.Generation && a.Spec.NodeName == b.Spec.NodeName && maps.Equal(a.Labels, b.Labels) &&
		controllerOf(a) == controllerOf(b) && (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) &&
		(a.Generation <= 1 || maps.EqualFunc(requestsOf(a), requestsOf(b), quantity.Quantity.Equal))
}

// requestsOf counts a pod that is being resized at the larger of its sizes, unless its node has refused.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}
