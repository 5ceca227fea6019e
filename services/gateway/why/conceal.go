package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/why/rules"
)

// shortestSecret keeps a value such as "1" from being found, and so given away, in every line.
const shortestSecret = 4

// concealer hides the values of a pod's Secrets in what its programs have said.
func (q *inquiry) concealer(pod *corev1.Pod) *strings.Replacer {
	var values, pairs []string
	for _, ref := range rules.References(&pod.Spec) {
		if ref.Kind != kinds.Secret.Kind {
			continue
		}
		if one := q.find(kinds.Secret, pod.Namespace, ref.Name); one != nil {
			secret, _ := q.decode(one).(*corev1.Secret)
			for _, value := range secret.Data {
				// A log may show only some lines of a value.
				for line := range strings.Lines(string(value)) {
					values = append(values, strings.TrimSpace(line))
				}
			}
		}
	}
	// Of two values that start alike, the longer must be tried first.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestSecret {
			pairs = append(pairs, value, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// concealIn does that where a pod's status and Events repeat a program's words, or its expanded command.
func (q *inquiry) concealIn(e *rules.Evidence, pod *corev1.Pod) {
	var said []*string
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if end != nil && end.Message != "" {
				said = append(said, &end.Message)
			}
		}
		if w := status.State.Waiting; w != nil && slices.Contains([]string{"RunContainerError", "CreateContainerError", "PostStartHookError"}, w.Reason) {
			said = append(said, &w.Message)
		}
	}
	for _, event := range e.Events[pod.UID] {
		if slices.Contains([]string{"Unhealthy", "Failed", "FailedPostStartHook", "FailedPreStopHook"}, event.Reason) {
			said = append(said, &event.Message)
		}
	}
	if len(said) == 0 {
		return
	}
	concealer := q.concealer(pod)
	for _, text := range said {
		*text = concealer.Replace(*text)
	}
}
