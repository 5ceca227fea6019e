package plan

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// The reasons for which a Start fails, as Kubernetes words them.
const (
	InvalidImageName  = "InvalidImageName"
	ImageInspectError = "ImageInspectError"
	ErrImagePull      = "ErrImagePull"
	ErrImageNeverPull = "ErrImageNeverPull"
	ConfigError       = "CreateContainerConfigError"
	CreateError       = "CreateContainerError"
	RunError          = "RunContainerError"
	PostStartError    = "PostStartHookError"
	// MountError can also be why a sandbox is not run.
	MountError = "ContainerCreating"
)

// StartError is a failed Start, with one of the reasons above.
type StartError struct {
	Reason, Message string
}

func (e *StartError) Error() string { return e.Message }

const (
	imagePullBackOff = "ImagePullBackOff"
	crashLoopBackOff = "CrashLoopBackOff"
	// freshFailure is how long a status shows a failure itself, before it shows the back-off.
	freshFailure = 4 * time.Second
)

func (p *planner) containerStatuses(slots []slot) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, s := range slots {
		status := p.containerStatus(s)
		if waiting := status.State.Waiting; waiting != nil {
			p.warnOfWait(s, waiting)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (p *planner) containerStatus(s slot) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: s.Name, Image: s.Image, Started: new(false)}
	status.State.Waiting, status.VolumeMounts = p.waiting(s), mountStatuses(s.VolumeMounts)
	if !s.ephemeral {
		p.describeResources(s, &status)
	}
	if !s.ran() {
		return status
	}
	run, earlier := s.runs[0], s.runs[1:]
	status.ContainerID, status.RestartCount = engine.IDPrefix+run.ID, run.Attempt
	status.Image, status.ImageID = run.Image, run.ImageID
	switch {
	case status.State.Waiting != nil:
		earlier = s.runs
	case s.running():
		health := p.Health[run.ID]
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: stored(run.StartedAt)}
		status.Started = new(health.Started)
		status.Ready = !s.init && !s.ephemeral && !p.outdated(s) && health.Started && health.Ready && p.sandboxWorks() && s.ranIn(p.Found.Sandbox)
	default:
		status.State.Terminated = terminated(run)
		status.Ready = s.init && s.succeeded()
	}
	if len(earlier) > 0 && earlier[0].State == engine.Exited {
		status.LastTerminationState.Terminated = terminated(earlier[0])
	}
	return status
}

// mountStatuses promises a recursive read-only mount only where the container could not start without.
func mountStatuses(mounts []corev1.VolumeMount) (statuses []corev1.VolumeMountStatus) {
	for _, mount := range mounts {
		status := corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}
		if asked := mount.RecursiveReadOnly; asked != nil && *asked == corev1.RecursiveReadOnlyEnabled {
			status.RecursiveReadOnly = asked
		} else if mount.ReadOnly {
			status.RecursiveReadOnly = new(corev1.RecursiveReadOnlyDisabled)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// waiting says what holds a container up, or is nil if its latest run tells the story.
func (p *planner) waiting(s slot) *corev1.ContainerStateWaiting {
	if s.ran() && (p.plan.Ending || !p.restarts(s)) {
		return nil
	}
	failure, failed := p.Failures[s.start()]
	crashed := failure.Reason == RunError || failure.Reason == PostStartError
	switch {
	case p.Refusal != "":
		return &corev1.ContainerStateWaiting{Reason: ConfigError, Message: p.Refusal}
	case failure.Reason == ErrImagePull && !p.before(failure.At.Add(freshFailure)):
		return &corev1.ContainerStateWaiting{
			Reason: imagePullBackOff, Message: fmt.Sprintf("Back-off pulling image %q: %s: %s", s.Image, failure.Reason, failure.Message),
		}
	case failed && (!crashed || !s.ran() || p.before(failure.At.Add(freshFailure))):
		return &corev1.ContainerStateWaiting{Reason: failure.Reason, Message: failure.Message}
	case s.ran() && (failed || s.backOff() > 0):
		wait := max(s.backOff(), p.retryAt(s.start()).Sub(failure.At))
		return &corev1.ContainerStateWaiting{
			Reason: crashLoopBackOff, Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", wait, s.Name, p.podName()),
		}
	case p.outdated(s):
		return &corev1.ContainerStateWaiting{Reason: restartingAll, Message: "A restart rule has all the pod's containers start again"}
	// Shown as terminated, one that the agent stopped could pass for having ended for good.
	case s.ran() && !p.Stopping[s.runs[0].ID].Restart:
		return nil
	case len(p.inits) > 0:
		return &corev1.ContainerStateWaiting{Reason: "PodInitializing", Message: p.missingVolume()}
	}
	return &corev1.ContainerStateWaiting{Reason: "ContainerCreating", Message: p.missingVolume()}
}

func (p *planner) missingVolume() string {
	if failure := p.Failures[Task{Verb: RunSandbox}]; failure.Reason == MountError {
		return cmp.Or(p.Unmounted, failure.Message)
	}
	return p.Unmounted
}

// warnOfWait makes an Event of each wait that no failed action has already told of.
func (p *planner) warnOfWait(s slot, waiting *corev1.ContainerStateWaiting) {
	if before := s.reported.State.Waiting; before != nil && before.Reason == waiting.Reason && (!s.ran() || s.reported.RestartCount == s.runs[0].Attempt) {
		return
	}
	warning := Event{Container: s.Name, Reason: "BackOff"}
	switch {
	case p.Refusal != "":
		warning.Reason, warning.Message = "Failed", "Error: "+p.Refusal
	case waiting.Reason == imagePullBackOff:
		warning.Message = fmt.Sprintf("Back-off pulling image %q", s.Image)
	case waiting.Reason == crashLoopBackOff:
		warning.Message = fmt.Sprintf("Back-off restarting failed container %s in pod %s", s.Name, p.podName())
	default:
		return
	}
	p.plan.Events = append(p.plan.Events, warning)
}

func (p *planner) podName() string {
	return fmt.Sprintf("%s_%s(%s)", p.Pod.Name, p.Pod.Namespace, p.Pod.UID)
}

func terminated(run engine.Container) *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{
		ContainerID: engine.IDPrefix + run.ID, ExitCode: run.ExitCode, Reason: run.Reason, Message: run.Message,
		StartedAt: stored(run.StartedAt), FinishedAt: stored(run.FinishedAt),
	}
}

// stored is a time as it comes back from the store, so that a status equals its stored self.
func stored(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }
