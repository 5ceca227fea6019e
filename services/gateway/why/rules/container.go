package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/progress"
)

// settle is how long a container that nothing probes must stay up before an apply believes in it.
const settle = 4 * time.Second

// container is one of a pod's containers, with its status.
type container struct {
	corev1.Container
	pod    *corev1.Pod
	status corev1.ContainerStatus
	// init says that it is meant to end before the others start, which a sidecar is not.
	init bool
	// path is its place in the pod's spec.
	path string
}

func containersOf(pod *corev1.Pod) (all []container) {
	add := func(field string, specs []corev1.Container, statuses []corev1.ContainerStatus) {
		for i, spec := range specs {
			c := container{Container: spec, pod: pod, path: fmt.Sprintf("/%s/%d", field, i)}
			c.init = field == "initContainers" && ptr.Deref(spec.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
			if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); at >= 0 {
				c.status = statuses[at]
			}
			all = append(all, c)
		}
	}
	add("initContainers", pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	add("containers", pod.Spec.Containers, pod.Status.ContainerStatuses)
	return all
}

func containerFaults(e *Evidence, pod *corev1.Pod) (findings []Finding) {
	for _, c := range containersOf(pod) {
		for _, rule := range containerRules {
			if found := rule(e, c); found != nil {
				for _, finding := range found {
					finding.Part = c.Name
					findings = append(findings, finding)
				}
				break
			}
		}
	}
	return findings
}

func (c container) String() string {
	if c.init {
		return "init container " + c.Name
	}
	return "container " + c.Name
}

func (c container) title() string { return capital(c.String()) }

func (c container) waiting() corev1.ContainerStateWaiting {
	return ptr.Deref(c.status.State.Waiting, corev1.ContainerStateWaiting{})
}

// lastEnd returns how its latest run to have ended did so, or nil.
func (c container) lastEnd() *corev1.ContainerStateTerminated {
	return cmp.Or(c.status.State.Terminated, c.status.LastTerminationState.Terminated)
}

// upFor is how long it has surely been running, or 0. A status has only whole seconds.
func (e *Evidence) upFor(c container) time.Duration {
	if c.status.State.Running == nil {
		return 0
	}
	return max(0, e.since(c.status.State.Running.StartedAt)-time.Second)
}

// lastEventOf returns a container's latest Event of a reason that says something, or nil.
func (e *Evidence) lastEventOf(c container, reason, says string) *corev1.Event {
	return e.lastEvent(c.pod, func(event *corev1.Event) bool {
		return event.Reason == reason && strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+c.Name+"}") && strings.Contains(event.Message, says)
	})
}

// lastFailure is when the agent last failed to start a container.
func (e *Evidence) lastFailure(c container) time.Time {
	if event := e.lastEventOf(c, "Failed", ""); event != nil {
		return event.LastTimestamp.Time
	}
	return c.pod.CreationTimestamp.Time
}

// unprobed reports whether it counts as ready merely because it runs.
func (c container) unprobed() bool {
	return !c.init && c.ReadinessProbe == nil && c.status.State.Running != nil
}

// Settling is the reason of a pod that lacks only time. An apply counts Steady from when that is all there is.
const Settling = "Settling"

// settling gives a container that nothing probes the time to crash, and again once its ports are open.
func settling(e *Evidence, pod *corev1.Pod) []Finding {
	for _, c := range containersOf(pod) {
		// A pod whose image has been changed in place is ready until its node has heard of that.
		if !e.Applied.IsZero() && !c.init && c.status.State.Running != nil && c.status.Image != c.Image {
			return []Finding{{Layer: running, Reason: "Starting", Outlook: Underway, Message: fmt.Sprintf("%s still runs %s.", c.title(), c.status.Image)}}
		}
		if e.Applied.IsZero() || !c.unprobed() || !progress.PodReady(pod) {
			continue
		}
		opened := len(c.Ports) > 0 && c.status.State.Running.StartedAt.Unix() >= e.Applied.Unix()
		if e.upFor(c) < settle || opened && e.Steady < settle {
			return []Finding{{Layer: running, Reason: Settling, Outlook: Underway,
				Message: fmt.Sprintf("%s has no readiness probe, so it has to stay up for %s.", c.title(), settle)}}
		}
	}
	return nil
}
