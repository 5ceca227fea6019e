package pods

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestAResizeThatCannotBeEnforcedDoesNotStopAPod(t *testing.T) {
	limited := func(memory string) *corev1.ResourceRequirements {
		amount := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
		return &corev1.ResourceRequirements{Requests: amount, Limits: amount}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Resources:  limited("2Gi"),
		Containers: []corev1.Container{{Name: "a", Resources: *limited("2Gi")}, {Name: "b"}},
	}}
	if refusal(pod) == "" {
		t.Error("a new pod may pass its limit")
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a", Resources: limited("1Gi")}}
	if why := refusal(pod); why != "" {
		t.Errorf("a pod that fitted before its resize is refused: %s", why)
	}
}
