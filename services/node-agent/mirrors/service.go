package mirrors

import (
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
)

// components has the name that people know for each service's role.
var components = map[string]string{
	"gateway": "kube-apiserver", "controller": "kube-controller-manager", "scheduler": "kube-scheduler",
	"postgres": "postgres", "nats": "nats", "agent": "kubelet", "proxy": "kube-proxy",
}

const (
	// nodeCritical is the value of the PriorityClass system-node-critical.
	nodeCritical = 2_000_001_000
	// exitUnknown is what Kubernetes reports for an end that nobody saw.
	exitUnknown = 255
)

// podName is COMPONENT-NODE, with a number between them for a further replica.
func podName(s docker.Service, node string) string {
	if s.Replica > 1 {
		return fmt.Sprintf("%s-%d-%s", components[s.Role], s.Replica, node)
	}
	return components[s.Role] + "-" + node
}

// life is a service's container with what the engine forgets about it.
type life struct {
	docker.Service
	// restarts also counts those that people have asked for.
	restarts int32
	previous *corev1.ContainerStateTerminated
}

// recall returns the life that a stored mirror tells of.
func recall(pod *corev1.Pod) (l life) {
	if pod == nil || len(pod.Status.ContainerStatuses) != 1 {
		return l
	}
	status := pod.Status.ContainerStatuses[0]
	l.ID, l.previous = string(mirror.RunsAs(pod)), status.LastTerminationState.Terminated
	l.restarts, l.Restarts = status.RestartCount, status.RestartCount
	switch state := status.State; {
	case state.Running != nil:
		l.Running, l.StartedAt = true, state.Running.StartedAt.Time
	case state.Terminated != nil:
		l.StartedAt, l.ExitCode = state.Terminated.StartedAt.Time, state.Terminated.ExitCode
	case l.previous != nil:
		l.StartedAt, l.ExitCode = l.previous.StartedAt.Time, l.previous.ExitCode
	}
	return l
}

// next returns the life after another look at the container. exitCodes has those that events told of, by ID.
func (l life) next(seen docker.Service, exitCodes map[string]int32) life {
	if l.ID != seen.ID {
		if seen.FinishedAt.IsZero() || !seen.FinishedAt.Before(seen.StartedAt) {
			return life{Service: seen, restarts: seen.Restarts}
		}
		// It has had a run that nobody saw.
		l = life{Service: docker.Service{Running: true}}
	}
	if seen.StartedAt.Unix() == l.StartedAt.Unix() && seen.Restarts <= l.Restarts {
		return life{seen, l.restarts, l.previous}
	}
	code, known := exitCodes[seen.ID]
	if !l.Running {
		code, known = l.ExitCode, true
	}
	previous := ended(seen.ID, code, l.StartedAt, seen.FinishedAt)
	if !known {
		previous.ExitCode, previous.Reason = exitUnknown, "Unknown"
	}
	return life{seen, l.restarts + max(1, seen.Restarts-l.Restarts), previous}
}

func ended(id string, code int32, from, to time.Time) *corev1.ContainerStateTerminated {
	end := &corev1.ContainerStateTerminated{ContainerID: engine.IDPrefix + id, ExitCode: code, Reason: engine.Failed, StartedAt: stored(from), FinishedAt: stored(to)}
	if code == 0 {
		end.Reason = engine.Completed
	}
	return end
}

// stored drops what the API does not keep of a time.
func stored(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }

// pod shows nothing of the container's command or environment, where a password may be. It has no
// address, so no Service leads to it.
func (l life) pod(node string, host netip.Addr) *corev1.Pod {
	component := components[l.Role]
	labels := map[string]string{"component": component, "tier": "control-plane"}
	switch l.Role {
	case "proxy":
		labels["tier"], labels["k8s-app"] = "node", component
	case "agent":
		labels["tier"] = "node"
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: podName(l.Service, node), Labels: labels,
			Annotations: map[string]string{mirror.HashAnnotation: l.ID, mirror.SourceAnnotation: mirror.FromService},
		},
		Spec: corev1.PodSpec{
			NodeName: node, Containers: []corev1.Container{{Name: component, Image: l.Image, ImagePullPolicy: corev1.PullNever}},
			PriorityClassName: "system-node-critical", Priority: new(int32(nodeCritical)),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
		Status: l.status(host),
	}
}

// status depends on no clock, so it changes only when the container does.
func (l life) status(host netip.Addr) corev1.PodStatus {
	container := corev1.ContainerStatus{
		Name: components[l.Role], Image: l.Image, ImageID: l.ImageID, ContainerID: engine.IDPrefix + l.ID,
		Ready: l.Running && !l.Paused, Started: new(l.Running), RestartCount: l.restarts,
		LastTerminationState: corev1.ContainerState{Terminated: l.previous},
	}
	since, end := l.FinishedAt, ended(l.ID, l.ExitCode, l.StartedAt, l.FinishedAt)
	switch {
	case l.Running:
		since, container.State.Running = l.StartedAt, &corev1.ContainerStateRunning{StartedAt: stored(l.StartedAt)}
	case l.Restarting:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "the engine is about to start it again"}
		container.LastTerminationState.Terminated = end
	default:
		container.State.Terminated = end
	}
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBestEffort, StartTime: new(stored(l.CreatedAt)),
		HostIP: host.String(), HostIPs: []corev1.HostIP{{IP: host.String()}}, ContainerStatuses: []corev1.ContainerStatus{container},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.PodScheduled} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: stored(l.CreatedAt)})
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: stored(since)}
		if !container.Ready {
			condition.Status, condition.Reason = corev1.ConditionFalse, "ContainersNotReady"
		}
		status.Conditions = append(status.Conditions, condition)
	}
	return status
}
