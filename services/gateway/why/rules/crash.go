package rules

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// A container that has ended this often since its first run is not going to get over it by itself.
	hopelessRestarts = 2
	// A run that lasted longer than shortRun is not part of a loop, and one that outlasts the run before
	// it by recovery has left the loop.
	shortRun = time.Minute
	recovery = 2 * time.Second
)

func lengthOf(run *corev1.ContainerStateTerminated) time.Duration {
	if run.StartedAt.IsZero() {
		return 0
	}
	return run.FinishedAt.Sub(run.StartedAt.Time)
}

// downfall returns the end of a container's run if that still tells against it, or nil.
func (e *Evidence) downfall(c container) *corev1.ContainerStateTerminated {
	end := c.lastEnd()
	switch {
	case end == nil, end.ExitCode == 0 && (c.init || c.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways):
		return nil
	case c.status.State.Running == nil && c.status.Image != c.Image:
		return nil // It is about to run another image.
	case c.status.State.Running == nil && ended(c.pod) && strings.HasPrefix(c.path, "/init") && !c.init:
		return nil // A sidecar is stopped when its pod ends.
	case c.status.State.Running == nil:
		return end
	case lengthOf(end) <= shortRun && e.upFor(c) < lengthOf(end)+recovery:
		return end
	}
	return nil
}

// fall is what the findings about a run that has ended have in common.
func (e *Evidence) fall(c container, end *corev1.ContainerStateTerminated) Finding {
	f := Finding{Layer: running, Seen: end.FinishedAt.Time, Began: end.StartedAt.Time, Log: &Run{c.pod, c.Name, c.status.State.Terminated == nil}}
	switch {
	case ended(c.pod) && metav1.GetControllerOf(c.pod) == nil:
		f.Outlook, f.Seen = Hopeless, time.Time{}
	case c.status.State.Running != nil && c.ReadinessProbe != nil && c.status.Ready:
		f.Outlook = Tolerable
	case c.status.State.Running == nil && c.status.RestartCount >= hopelessRestarts && c.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		f.Outlook = Stuck
	}
	return f
}

func (c container) restarts() string {
	switch c.status.RestartCount {
	case 0:
		return ""
	case 1:
		return ", and has been restarted once"
	}
	return fmt.Sprintf(", and has been restarted %d times", c.status.RestartCount)
}

// dueItsFirstRestart is asked of a container that has failed. That restart comes at once, and to call the
// moment before it a problem would be to take the verdict back a moment later.
func (c container) dueItsFirstRestart() bool {
	return c.status.RestartCount == 0 && !ended(c.pod) && c.pod.Spec.RestartPolicy != corev1.RestartPolicyNever && c.RestartPolicy == nil
}

var executable = regexp.MustCompile(`exec: \\*"(.+?)\\*": (.*)`)

func noExecutable(e *Evidence, c container) []Finding {
	said := c.waiting().Message
	if end := e.downfall(c); end != nil && end.Reason == "StartError" && c.status.State.Running == nil {
		said = end.Message
	}
	match := executable.FindStringSubmatch(said)
	if match == nil {
		return nil
	}
	f := Finding{
		Layer: running, Reason: "NoSuchExecutable", Outlook: Hopeless, Quote: []string{match[0]}, Seen: e.lastFailure(c),
		Message: fmt.Sprintf("%s cannot start: the image %s has no executable %q.", c.title(), c.Image, match[1]),
		Fix:     e.editContainer(c, "Correct the command, or add the program to the image"),
	}
	switch words := strings.Fields(match[1]); {
	case saysAny(match[2], "permission denied", "is a directory"):
		f.Reason, f.Message = "NotExecutable", fmt.Sprintf("%s cannot start: %q in the image %s may not be executed.", c.title(), match[1], c.Image)
		f.Fix = advise("Make it an executable file in the image (chmod +x), or correct the command.")
	case len(words) > 1 && len(c.Command) == 1 && c.Command[0] == match[1] && !strings.ContainsAny(match[1], `"'|&;<>$`):
		f.Fix = e.editContainer(c, "No shell splits a command, so give each word an item of its own", set("/command", words))
	}
	return []Finding{f}
}

// cannotStart is for whatever else keeps the agent from starting a container.
func cannotStart(e *Evidence, c container) []Finding {
	waiting := c.waiting()
	f := Finding{
		Layer: running, Reason: waiting.Reason, Message: c.title() + " cannot start.", Quote: quote(waiting.Message), Seen: e.lastFailure(c),
		Fix: e.editContainer(c, "Correct what that names"),
	}
	switch end := e.downfall(c); {
	case waiting.Reason == "CreateContainerConfigError":
		f.Layer, f.Outlook, f.Message = configuration, Stuck, c.title()+" cannot be made from its spec."
		if strings.Contains(waiting.Message, "runAsNonRoot") {
			context := c.SecurityContext.DeepCopy()
			if context == nil {
				context = &corev1.SecurityContext{}
			}
			context.RunAsUser = new(int64(nobody))
			f.Fix = e.editContainer(c, "Name a user that is not root", set("/securityContext", context))
		}
	case waiting.Reason == "PostStartHookError":
		f.Message = fmt.Sprintf("The postStart hook of %s fails, so the container is killed.", c)
	case waiting.Reason == "CreateContainerError", waiting.Reason == "RunContainerError", waiting.Reason == "ImageInspectError":
	case end != nil && end.Reason == "StartError" && c.status.State.Running == nil:
		f.Reason, f.Quote, f.Outlook = "RunContainerError", quote(end.Message), e.fall(c, end).Outlook
	case end != nil && e.lastEventOf(c, "FailedPostStartHook", "") != nil:
		f.Reason, f.Message = "PostStartHookError", fmt.Sprintf("The postStart hook of %s fails, so the container is killed.", c)
		f.Quote, f.Outlook = quote(e.lastEventOf(c, "FailedPostStartHook", "").Message), e.fall(c, end).Outlook
	default:
		return nil
	}
	return []Finding{f}
}

// nobody is the user that most images have for running without rights.
const nobody = 65534

func outOfMemory(e *Evidence, c container) []Finding {
	end := e.downfall(c)
	if end == nil || end.Reason != "OOMKilled" {
		return nil
	}
	f := e.fall(c, end)
	f.Reason = "OOMKilled"
	limit, limited := c.Resources.Limits[corev1.ResourceMemory]
	if !limited {
		f.Message = fmt.Sprintf("%s was killed because its pod or its host ran out of memory (exit code %d)%s.", c.title(), end.ExitCode, c.restarts())
		f.Fix = advise("Free memory on the host, or make the program use less.")
		return []Finding{f}
	}
	more := resource.NewQuantity(max(2*limit.Value(), 128<<20), resource.BinarySI)
	f.Message = fmt.Sprintf("%s ran out of memory at its limit of %s and was killed (exit code %d)%s.", c.title(), &limit, end.ExitCode, c.restarts())
	resources := c.Resources.DeepCopy()
	resources.Limits[corev1.ResourceMemory] = *more
	f.Fix = e.editContainer(c, fmt.Sprintf("Make the program use less, or raise the limit; %s is a first guess", more), set("/resources", resources))
	return []Finding{f}
}

var exitMeanings = map[int32]string{
	126: "a command could not be executed", 127: "a command was not found", 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM",
}

func crashed(e *Evidence, c container) []Finding {
	end := e.downfall(c)
	if end == nil {
		return nil
	}
	code := fmt.Sprint(end.ExitCode)
	if meaning := exitMeanings[end.ExitCode]; meaning != "" {
		code += " (" + meaning + ")"
	}
	f := e.fall(c, end)
	f.Reason, f.Quote = "CrashLoopBackOff", quote(end.Message)
	f.Message = fmt.Sprintf("%s ended with exit code %s after %s%s.%s", c.title(), code, span(lengthOf(end)), c.restarts(), e.egressNote(c.pod))
	logs := []string{"logs", c.pod.Name, "-c", c.Name}
	if f.Log.Previous {
		logs = append(logs, "--previous")
	}
	f.Fix = advise("Correct what the program complains of. This shows the whole log:", kubectl(c.pod.Namespace, logs...))
	switch once := c.status.State.Running != nil && c.status.RestartCount == 1; {
	case once && (f.Outlook == Tolerable || e.upFor(c) >= settle):
		return nil
	case once:
		return []Finding{{Layer: running, Reason: "Restarted", Outlook: Underway, Seen: f.Seen, Message: f.Message + " It has yet to stay up."}}
	case c.dueItsFirstRestart():
		return []Finding{{Layer: running, Reason: "Restarted", Outlook: Underway, Seen: f.Seen, Message: f.Message + " It is being restarted."}}
	case c.init:
		f.Reason = "InitContainerFailed"
	case ended(c.pod) || c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		f.Reason = "ContainerFailed"
	case end.ExitCode == 0:
		f.Fix = advise("The pod's restartPolicy is Always, so keep the program running in the foreground. Work that ends belongs in a Job.")
	}
	return []Finding{f}
}
