package plantest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Meta names an object in the namespace default, with labels such as "app=web".
func Meta(name string, pairs ...string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: Labels(pairs...)}
}

// Labels parses pairs such as "app=web".
func Labels(pairs ...string) labels.Set {
	set := labels.Set{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		set[name] = value
	}
	return set
}

// Run puts a pod on a node, unless it has one, and reports it as running and ready or not.
func (w *World) Run(pod *corev1.Pod, ready bool) *corev1.Pod {
	return Edit(w, pod, func(pod *corev1.Pod) {
		if pod.Spec.NodeName == "" {
			pod.Spec.NodeName = "node-1"
		}
		if pod.Status.PodIP == "" {
			pod.Status.PodIP = fmt.Sprintf("10.244.%d.%d", w.State.Revision/256%256, w.State.Revision%256)
		}
		condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(w.Now)}
		if ready {
			condition.Status = corev1.ConditionTrue
		}
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{condition}
	})
}

// Exit reports that a pod's container has ended with a code, which ends the pod. As an agent does,
// it then confirms the deletion of one that is terminating.
func (w *World) Exit(pod *corev1.Pod, code int32) {
	Edit(w, pod, func(pod *corev1.Pod) {
		if pod.Status.Phase = corev1.PodFailed; code == 0 {
			pod.Status.Phase = corev1.PodSucceeded
		}
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(w.Now)},
		}}}
		if pod.DeletionTimestamp != nil {
			pod.DeletionGracePeriodSeconds = new(int64)
		}
	})
}

// Template is that of pods with the label app=web and one container, "app".
func Template(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: Labels("app=web")},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
	}
}

// Selector selects the pods of Template.
func Selector() *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: Labels("app=web")} }

// Expect fails the test unless got is exactly these lines.
func Expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n\t%s\nwant:\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
