package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Run applies pods and waits until they are ready.
func (u *User) Run(pods ...Pod) {
	u.t.Helper()
	for _, pod := range pods {
		u.Apply(pod.Manifest())
	}
	for _, pod := range pods {
		u.AwaitPod(pod.Name, "is ready", IsReady)
	}
}

// Pod returns a pod that must exist.
func (u *User) Pod(name string) *corev1.Pod {
	u.t.Helper()
	pod, err := u.CoreV1().Pods(u.Namespace).Get(u.t.Context(), name, metav1.GetOptions{})
	u.Check(err)
	return pod
}

// AwaitPod returns the pod as it was when the condition held.
func (u *User) AwaitPod(name, what string, condition func(*corev1.Pod) bool) (pod *corev1.Pod) {
	u.t.Helper()
	u.Until("pod "+name+" "+what, func() error {
		pod = u.Pod(name)
		return Unless(condition(pod), "its status is %s", &pod.Status)
	})
	return pod
}

// Pods returns the pods labelled app=NAME.
func (u *User) Pods(app string) []corev1.Pod {
	u.t.Helper()
	list, err := u.CoreV1().Pods(u.Namespace).List(u.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	u.Check(err)
	return list.Items
}

// AwaitReplicas waits until exactly that many pods are labelled app=NAME, and all of them are ready.
func (u *User) AwaitReplicas(app string, replicas int) (pods []corev1.Pod) {
	u.t.Helper()
	u.Until("the pods of "+app+" are ready", func() error {
		pods = u.Pods(app)
		waiting := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !IsReady(&pod) })
		return Unless(len(pods) == replicas && !waiting, "want %d ready, have %v", replicas, Names(pods))
	})
	return pods
}

// AwaitEvents waits until the namespace's Events, each as "REASON: MESSAGE", have all the phrases.
func (u *User) AwaitEvents(phrases ...string) {
	u.t.Helper()
	u.Until("the Events are recorded", func() error {
		events, err := u.CoreV1().Events(u.Namespace).List(u.t.Context(), metav1.ListOptions{})
		u.Check(err)
		var text strings.Builder
		for _, event := range events.Items {
			text.WriteString(event.Reason + ": " + event.Message + "\n")
		}
		return Has(text.String(), phrases...)
	})
}

// Answerers returns who answers a pod's requests to url. They are so many that the chance of missing
// one of four replicas is below one in a trillion.
func (u *User) Answerers(pod, url string) []string {
	u.t.Helper()
	return slices.Compact(slices.Sorted(strings.FieldsSeq(u.Exec(pod, "get", url, "120"))))
}

// Names returns the names of pods, sorted.
func Names(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}

// IsReady reports whether a pod is ready and not on its way out.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// HasEnded reports whether a pod has succeeded or failed.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// App returns the status of a pod's only container, which is empty until there is one.
func App(pod *corev1.Pod) corev1.ContainerStatus {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerStatus{}
	}
	return pod.Status.ContainerStatuses[0]
}

// HasRecovered reports whether a pod is ready after a restart of its container.
func HasRecovered(pod *corev1.Pod) bool { return App(pod).RestartCount > 0 && IsReady(pod) }
