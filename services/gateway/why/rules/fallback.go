package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"wherry.dev/wherry/services/gateway/progress"
)

// unreadyPod is for a pod that no other rule has a word for.
func unreadyPod(e *Evidence, pod *corev1.Pod) []Finding {
	if progress.PodReady(pod) {
		return fine
	}
	doing, layer := "Its containers are starting.", running
	var said string
	for _, c := range slices.Backward(containersOf(pod)) {
		if said = cmp.Or(c.waiting().Message, said); c.init && c.status.State.Running != nil {
			doing = fmt.Sprintf("%s has not finished.", c.title())
		}
	}
	if pod.Spec.NodeName == "" {
		doing, layer = "It waits for the scheduler.", scheduling
	} else if event := e.lastEvent(pod, func(event *corev1.Event) bool { return event.Reason == "Pulling" || event.Reason == "Pulled" }); event != nil && event.Reason == "Pulling" {
		return []Finding{{Layer: layer, Reason: "Starting", Outlook: Underway, Message: event.Message + "."}}
	}
	f := Finding{Layer: layer, Reason: "NotReady", Symptom: true, Quote: e.lastWarning(pod), Fix: describe(pod)}
	switch age := e.since(pod.CreationTimestamp); {
	case said != "" && saysAny(said, "mountvolume"):
		f = Finding{Layer: configuration, Reason: "FailedMount", Message: "A volume cannot be mounted.", Quote: quote(said), Fix: e.edit(pod, "Provide what the volume names, or correct it")}
	case ended(pod):
		f.Reason, f.Message = "Failed", "It has failed, and no rule knows why."
	case age < patience && (f.Quote == nil || age < warmUp), e.since(podCondition(pod, corev1.PodReady).LastTransitionTime) < settle:
		f = Finding{Layer: layer, Reason: "Starting", Outlook: Underway, Message: doing}
	default:
		f.Message = fmt.Sprintf("It is not ready %s after it was made, and no rule knows why. %s", span(age), doing)
		for _, c := range containersOf(pod) {
			if c.init && c.status.State.Running != nil {
				f.Log = &Run{Pod: pod, Container: c.Name}
			}
		}
	}
	return []Finding{f}
}

// unreadyWorkload is for a workload that is not ready, although nothing is known against its pods.
func unreadyWorkload(e *Evidence, object Object) []Finding {
	state, ok := progress.Of(object)
	if !ok {
		return nil
	}
	f := Finding{Layer: running, Reason: "Starting", Outlook: Underway, Message: capital(state.Lacks) + "."}
	switch workload, _ := e.workloadOf(object); {
	case state.Failure != "":
		f.Reason, f.Outlook, f.Quote, f.Message = state.Failure, Hopeless, quote(state.Lacks), "It has failed, and will not run again."
		f.Fix = advise(fmt.Sprintf("Correct the cause, then delete %s and apply it again.", Ref(object)))
		// It is never dropped, because a limit of the Job's own may be all that is wrong.
		f.Aftermath = true
	case state.Lacks == "", workload != object && !state.Idle:
		return fine
	case state.Idle && object.GetUID() != e.Asked && e.Applied.IsZero() && !state.Unseen:
		return fine // A Job that is at work is healthy.
	default:
		f.Symptom = true
		if slices.ContainsFunc(conditionsOf(object), func(c condition) bool { return c.Reason == "ProgressDeadlineExceeded" }) && !state.Unseen {
			f.Reason, f.Outlook, f.Fix = "ProgressDeadlineExceeded", Unsure, describe(object)
			f.Message = fmt.Sprintf("Its rollout has stalled, and no rule knows why: %s.", state.Lacks)
		}
	}
	return []Finding{f}
}

type condition struct{ Type, Status, Reason, Message string }

// conditionsOf reads the conditions of an object of any kind.
func conditionsOf(object Object) (conditions []condition) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // What was decoded can be encoded.
	status, _ := fields["status"].(map[string]any)
	items, _ := status["conditions"].([]any)
	for _, item := range items {
		own, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := own[name].(string)
			return value
		}
		conditions = append(conditions, condition{text("type"), text("status"), text("reason"), text("message")})
	}
	return conditions
}

// badConditions takes the word of whichever controller looks after a kind that no rule knows.
func badConditions(e *Evidence, object Object) []Finding {
	for _, c := range conditionsOf(object) {
		good := slices.Contains([]string{"Ready", "Available", "Healthy", "Synced", "Established", "NamesAccepted", "AbleToScale", "ScalingActive"}, c.Type)
		bad := slices.Contains([]string{"Failed", "Degraded", "Stalled"}, c.Type)
		if good && c.Status != "True" && c.Reason != "ScalingDisabled" || bad && c.Status == "True" {
			f := Finding{
				Layer: running, Reason: cmp.Or(c.Reason, "NotReady"), Symptom: true, Fix: describe(object),
				Message: fmt.Sprintf("Its controller reports %s=%s.", c.Type, c.Status), Quote: slices.Concat(quote(c.Message), e.lastWarning(object)),
			}
			if c.Status == "Unknown" {
				f.Outlook = Underway
			}
			return []Finding{f}
		}
	}
	return nil
}
