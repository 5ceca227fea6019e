package cache

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
)

// borrow gives a pod the parts of another, which may be nil, that equal its own. Pods arrive beside their
// siblings, nearly all have the same tolerations and token, and a cached object never changes.
func borrow(pod, other *corev1.Pod) {
	if other == nil {
		return
	}
	if maps.Equal(pod.Labels, other.Labels) {
		pod.Labels = other.Labels
	}
	if maps.Equal(pod.Spec.NodeSelector, other.Spec.NodeSelector) {
		pod.Spec.NodeSelector = other.Spec.NodeSelector
	}
	share(&pod.Spec.Tolerations, &other.Spec.Tolerations)
	share(&pod.Spec.Affinity, &other.Spec.Affinity)
	if own, theirs := pod.Spec.Volumes, other.Spec.Volumes; len(own) > 0 && len(theirs) > 0 {
		// The token's volume is the last.
		share(&own[len(own)-1].Projected, &theirs[len(theirs)-1].Projected)
	}
	for i := range min(len(pod.Spec.Containers), len(other.Spec.Containers)) {
		own, theirs := &pod.Spec.Containers[i], &other.Spec.Containers[i]
		share(&own.Resources, &theirs.Resources)
		share(&own.Env, &theirs.Env)
	}
}

func share[T any](own, theirs *T) {
	if reflect.DeepEqual(own, theirs) {
		*own = *theirs
	}
}
