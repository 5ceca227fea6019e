package cache

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAPodBorrowsOnlyWhatEqualsItsOwn(t *testing.T) {
	pod := func(colour string) *corev1.Pod {
		made := &corev1.Pod{Spec: corev1.PodSpec{
			Tolerations: []corev1.Toleration{{Key: "same"}},
			Volumes:     []corev1.Volume{{Name: colour, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}},
			Containers:  []corev1.Container{{Env: []corev1.EnvVar{{Name: "COLOUR", Value: colour}}}},
		}}
		made.Labels = map[string]string{"colour": colour}
		return made
	}
	red, blue := pod("red"), pod("blue")
	if borrow(blue, red); !reflect.DeepEqual(blue, pod("blue")) {
		t.Errorf("borrowing has changed the pod to %v", blue)
	}
	if &blue.Spec.Tolerations[0] != &red.Spec.Tolerations[0] || blue.Spec.Volumes[0].Projected != red.Spec.Volumes[0].Projected {
		t.Error("the pods share nothing")
	}
}
