package rules

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"wherry.dev/wherry/services/internal/terminal"
)

// nameable reports whether a name from a spec may go into a command. Some fields take any text, and
// kubectl would read "--server=..." as a flag however it was quoted.
func nameable(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func kubectl(namespace string, words ...string) string {
	command := []string{"kubectl"}
	if namespace != "" {
		command = append(command, "-n", terminal.Word(namespace))
	}
	for _, text := range words {
		command = append(command, terminal.Word(text))
	}
	return strings.Join(command, " ")
}

// target names an object for kubectl, for which a custom kind's name alone may not be enough.
func target(object Object) string {
	if kind := object.GetObjectKind().GroupVersionKind(); !scheme.Scheme.Recognizes(kind) {
		return strings.ToLower(kind.GroupKind().String()) + "/" + object.GetName()
	}
	return Ref(object)
}

func advise(advice string, commands ...string) Fix { return Fix{advice, commands} }

func describe(object Object) Fix {
	return advise("See what its Events say:", kubectl(object.GetNamespace(), "describe", target(object)))
}

// step is one operation of a JSON patch. Its value may be any part of an object.
type step struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func set(path string, value any) step { return step{"add", path, value} }

func remove(path string) step { return step{Op: "remove", Path: path} }

// escaped is a key as part of a step's path.
func escaped(key string) string { return strings.NewReplacer("~", "~0", "/", "~1").Replace(key) }

func patch(object Object, steps ...step) string {
	text, _ := json.Marshal(steps) // Parts of objects always encode.
	return kubectl(object.GetNamespace(), "patch", target(object), "--type=json", "-p", string(text))
}

// templatePath returns where a workload keeps its pods' spec, if that can be changed.
func templatePath(workload Object) (string, bool) {
	switch workload.(type) {
	case *corev1.Pod, *batchv1.Job:
		return "", false
	case *batchv1.CronJob:
		return "/spec/jobTemplate/spec/template/spec", true
	}
	return "/spec/template/spec", true
}

// edit is the fix that changes the spec of an object's pods. The steps' paths start there, and the
// advice has no full stop.
func (e *Evidence) edit(object Object, advice string, steps ...step) Fix {
	workload, _ := e.workloadOf(object)
	base, changeable := templatePath(workload)
	switch {
	case !changeable:
		return advise(fmt.Sprintf("%s. That cannot be changed in %s, so delete it and apply it again.", advice, Ref(workload)))
	case len(steps) == 0:
		return advise(fmt.Sprintf("%s, in %s.", advice, Ref(workload)))
	}
	for i := range steps {
		steps[i].Path = base + steps[i].Path
	}
	fix := advise(advice+":", patch(workload, steps...))
	if pod, ok := object.(*corev1.Pod); ok && !replacesBrokenPods(workload) {
		fix.Commands = append(fix.Commands, deletion(pod))
	}
	return fix
}

// editContainer is edit with paths that start at a container.
func (e *Evidence) editContainer(c container, advice string, steps ...step) Fix {
	_, state := e.workloadOf(c.pod)
	for _, own := range containersOf(&corev1.Pod{Spec: state.Template.Spec}) {
		if own.Name == c.Name {
			for i := range steps {
				steps[i].Path = own.path + steps[i].Path
			}
			return e.edit(c.pod, advice, steps...)
		}
	}
	return advise(advice + ", in the webhook or policy that adds the container.")
}

func replacesBrokenPods(workload Object) bool {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return true
	case *appsv1.DaemonSet:
		return w.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	case *appsv1.StatefulSet:
		return w.Spec.PodManagementPolicy == appsv1.ParallelPodManagement && w.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
	}
	return false
}

func deletion(pod *corev1.Pod) string { return kubectl(pod.Namespace, "delete", Ref(pod)) }

// restart is the fix that replaces a pod as it is. The advice has no full stop.
func (e *Evidence) restart(pod *corev1.Pod, advice string) Fix {
	switch workload, _ := e.workloadOf(pod); workload.(type) {
	case *appsv1.Deployment, *appsv1.DaemonSet, *appsv1.StatefulSet:
		return advise(advice+":", kubectl(pod.Namespace, "rollout", "restart", Ref(workload)))
	}
	if metav1.GetControllerOf(pod) == nil {
		return advise(fmt.Sprintf("%s: delete %s and apply it again.", advice, Ref(pod)))
	}
	return advise(advice+":", deletion(pod))
}

// listed words a few items, and counts the rest.
func listed(items []string) string {
	const most = 6
	switch n := len(items); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), n-most+1)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

func capital(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// quote is a Quote of what may be empty.
func quote(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}
