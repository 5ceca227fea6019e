package job

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/pods"
)

// A failed pod is replaced after firstDelay, and twice as long each time, up to lastDelay.
const (
	firstDelay = 10 * time.Second
	lastDelay  = 10 * time.Minute
)

// ruleFor returns what the podFailurePolicy makes of a failed pod, and why.
func (r *run) ruleFor(pod *corev1.Pod) (batchv1.PodFailurePolicyAction, string) {
	for i, rule := range ptr.Deref(r.job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if what := match(rule, pod); what != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", what, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

// match returns what about a pod meets a rule, or "".
func match(rule batchv1.PodFailurePolicyRule, pod *corev1.Pod) string {
	for _, pattern := range rule.OnPodConditions {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == pattern.Type && c.Status == pattern.Status }) {
			return fmt.Sprintf("Pod %s/%s has condition %s", pod.Namespace, pod.Name, pattern.Type)
		}
	}
	codes := rule.OnExitCodes
	for _, container := range containersOf(pod) {
		end := container.State.Terminated
		if codes == nil || end == nil || end.ExitCode == 0 || ptr.Deref(codes.ContainerName, container.Name) != container.Name {
			continue
		}
		if slices.Contains(codes.Values, end.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d", container.Name, pod.Namespace, pod.Name, end.ExitCode)
		}
	}
	return ""
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
}

// attempts is how often one index has failed. Each pod's annotations say so for those before it.
type attempts struct {
	failures, ignored int
	// last is the pod that failed last, unless another has taken its place.
	last *corev1.Pod
}

func (a attempts) total() int { return a.failures + a.ignored }

func (r *run) tallyAttempts() {
	if r.job.Spec.BackoffLimitPerIndex == nil {
		return
	}
	r.attempts = map[int]attempts{}
	for _, pod := range r.pods {
		var a attempts
		a.failures, _ = strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]) // 0 if absent.
		a.ignored, _ = strconv.Atoi(pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation])
		if r.ended(pod) && pod.Status.Phase != corev1.PodSucceeded || failedByItself(pod) {
			a.last = pod
			if action, _ := r.ruleFor(pod); action == batchv1.PodFailurePolicyActionIgnore {
				a.ignored++
			} else {
				a.failures++
			}
		}
		known := r.attempts[indexOf(pod)]
		if a.total() > known.total() || a.total() == known.total() && a.last == nil {
			r.attempts[indexOf(pod)] = a
		}
	}
}

func failedByItself(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil
}

// rested reports whether the delay that follows some failures in a row has passed.
func (r *run) rested(failures int, last *corev1.Pod) bool {
	if last == nil {
		return true
	}
	wait := finishTime(last).Add(min(lastDelay, firstDelay<<min(max(failures-1, 0), 8))).Sub(r.now)
	if wait > 0 {
		r.plan.LookAgainIn(wait)
	}
	return wait <= 0
}

// losingStreak counts the pods that have failed since one last succeeded, and returns the latest.
func (r *run) losingStreak() (failures int, last *corev1.Pod) {
	var success time.Time
	for _, pod := range r.pods {
		if pod.Status.Phase == corev1.PodSucceeded && finishTime(pod).After(success) {
			success = finishTime(pod)
		}
	}
	for _, pod := range r.pods {
		if failedByItself(pod) && !finishTime(pod).Before(success) {
			if failures++; last == nil || finishTime(pod).After(finishTime(last)) {
				last = pod
			}
		}
	}
	return failures, last
}

func finishTime(pod *corev1.Pod) time.Time {
	latest := pod.CreationTimestamp.Time
	for _, container := range containersOf(pod) {
		if end := container.State.Terminated; end != nil && end.FinishedAt.After(latest) {
			latest = end.FinishedAt.Time
		}
	}
	return latest
}

// restartedTooOften applies the backoffLimit to containers that are restarted in their pods.
func (r *run) restartedTooOften() bool {
	if r.job.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return false
	}
	var restarts int32
	for _, pod := range r.pods {
		for _, container := range containersOf(pod) {
			if pods.Active(pod) {
				restarts += container.RestartCount
			}
		}
	}
	return restarts >= max(1, *r.job.Spec.BackoffLimit)
}
