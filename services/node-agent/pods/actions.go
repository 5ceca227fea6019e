package pods

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
)

const (
	// drainLimit bounds the wait for the proxies, one of which may be down.
	drainLimit = 5 * time.Second
	// drainSettle lets the last connections that were sent to a pod arrive and be accepted.
	drainSettle = 250 * time.Millisecond
)

// job is an action with what it needs of the worker's state, which moves on while it runs.
type job struct {
	*Manager
	plan.Action
	// pod has the status that was just planned.
	pod     *corev1.Pod
	sources recipe.Sources
	sandbox engine.Sandbox
	within  netip.Prefix
	tell    func(severity, reason, message string)
}

// begin starts an action, whose result comes back through the inbox.
func (w *worker) begin(ctx context.Context, action plan.Action) {
	pod := *w.seen.Granted()
	pod.Status = plan.Merge(pod.Status, w.seen.Status, time.Now())
	j := job{
		Manager: w.Manager, Action: action, pod: &pod, sources: w.sources, sandbox: w.seen.Found.Sandbox, within: w.seen.Range,
		tell: func(severity, reason, message string) {
			w.publisher.tell(action.Container.Name, severity, reason, message)
		},
	}
	waits, interrupt := context.WithCancel(ctx)
	w.seen.Busy[action.Task] = true
	switch action.Verb {
	case plan.Start, plan.RunSandbox:
		w.interrupts[action.Target], w.gated = interrupt, j.solo()
	case plan.Stop:
		w.seen.Stopping[action.Target] = action.Stopping
	default:
	}
	w.tasks.Go(func() {
		defer interrupt()
		began := time.Now()
		err := j.do(ctx, waits)
		if ctx.Err() != nil {
			return
		}
		log := w.log.With("took", time.Since(began).Round(time.Millisecond))
		if name := action.Container.Name; name != "" {
			log = log.With("container", name)
		}
		if err != nil {
			log.Warn("failed to "+string(action.Verb), "error", err)
		} else {
			log.Info(string(action.Verb))
		}
		w.post(ctx, func() { w.finish(j, err) })
	})
}

func (w *worker) finish(j job, err error) {
	delete(w.seen.Busy, j.Task)
	if j.Verb != plan.Drain && j.Verb != plan.Reserve && (j.Verb != plan.WireSandbox || err != nil) {
		w.stale.Store(true)
	}
	if j.solo() {
		w.gated, w.seen.NeedsSandbox = false, errors.Is(err, errNeedsSandbox)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, errNeedsSandbox) {
		return
	}
	if err != nil {
		failure := plan.Failure{Message: err.Error(), At: time.Now(), Count: w.seen.Failures[j.Task].Count + 1}
		if start, ok := errors.AsType[*plan.StartError](err); ok {
			failure.Reason = start.Reason
		}
		// A failure that the pod has been edited past must not hold back the next try.
		if j.Verb != plan.Start || j.pod.Generation == w.seen.Pod.Generation && (failure.Reason != plan.ConfigError && failure.Reason != plan.MountError || j.sources.Same(w.sources)) {
			w.seen.Failures[j.Task] = failure
		}
		reason, message := complaint(j.Verb, failure)
		j.tell(corev1.EventTypeWarning, reason, message)
		return
	}
	delete(w.seen.Failures, j.Task)
	switch j.Verb {
	case plan.Reserve:
		w.seen.Reserved, _ = j.addresses.Take(j.pod.UID, j.within)
	case plan.Start:
		if j.solo() {
			w.seen.Wired = engine.Own
		}
	case plan.WireSandbox:
		w.seen.Wired = j.sandbox.ID
	case plan.Drain:
		w.seen.Drained = true
	case plan.Stop:
		j.Stopping.Signalled = time.Now()
		w.seen.Stopping[j.Target] = j.Stopping
	default:
	}
}

// complaint words a failure as an Event.
func complaint(verb plan.Verb, failure plan.Failure) (reason, message string) {
	switch {
	case failure.Reason == plan.MountError:
		return "FailedMount", failure.Message
	case verb == plan.Reserve, verb == plan.RunSandbox, verb == plan.WireSandbox:
		return "FailedCreatePodSandBox", "Failed to create pod sandbox: " + failure.Message
	case verb == plan.Resize:
		return "ResizeError", "Pod resize error: " + failure.Message
	case verb != plan.Start:
		return "FailedKillPod", "error killing pod: " + failure.Message
	case failure.Reason == plan.ErrImagePull:
		return "Failed", "Error: " + failure.Reason
	case failure.Reason == plan.InvalidImageName, failure.Reason == plan.ImageInspectError:
		return "InspectFailed", failure.Message
	case failure.Reason == plan.ErrImageNeverPull:
		return failure.Reason, failure.Message
	case failure.Reason == plan.PostStartError:
		return "FailedPostStartHook", failure.Message
	}
	return "Failed", "Error: " + failure.Message
}

// do carries out the action. waits may end before ctx, and is for what is safe to abandon.
func (j job) do(ctx, waits context.Context) error {
	switch j.Verb {
	case plan.Reserve:
		_, err := j.addresses.Take(j.pod.UID, j.within)
		return err
	case plan.RunSandbox:
		leave, err := j.starting.enter(waits)
		if err != nil {
			return err
		}
		defer leave()
		if err := j.runSandbox(ctx); err != nil {
			return err
		}
		return j.attach(ctx)
	case plan.WireSandbox:
		return j.wire(ctx)
	case plan.RemoveSandbox:
		return j.removeSandbox(ctx)
	case plan.Drain:
		j.drain(ctx)
		return nil
	case plan.Start:
		return j.start(ctx, waits)
	case plan.Stop:
		return j.stop(ctx)
	case plan.Kill:
		return j.Driver.Signal(ctx, j.Target, "SIGKILL")
	case plan.Resize:
		return j.Driver.Resize(ctx, j.Container, j.Resources)
	case plan.Remove:
		return j.Driver.Remove(ctx, j.Target)
	}
	return fmt.Errorf("unknown action %q", j.Verb)
}

func (j job) drain(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	if err := j.Gateway.AwaitDrain(bounded, j.pod); err != nil && ctx.Err() == nil {
		slog.Warn("stopping a pod that a proxy may still send to", "pod", j.pod.Namespace+"/"+j.pod.Name, "error", err)
		j.tell(corev1.EventTypeWarning, "FailedDrain", "Not every proxy has confirmed that it no longer sends to the pod, so some requests may fail")
	}
	if slices.ContainsFunc(j.pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Ready }) {
		service.Pause(ctx, drainSettle)
	}
}

func (j job) stop(ctx context.Context) error {
	j.tell(corev1.EventTypeNormal, "Killing", j.Why)
	target := j.target(j.pod, j.sandbox, j.Container)
	if hooks := target.Container.Lifecycle; hooks != nil && hooks.PreStop != nil && time.Now().Before(j.Stopping.Deadline) {
		bounded, cancel := context.WithDeadline(ctx, j.Stopping.Deadline)
		defer cancel()
		if err := target.Hook(bounded, hooks.PreStop); err != nil {
			j.tell(corev1.EventTypeWarning, "FailedPreStopHook", "PreStopHook failed: "+err.Error())
		}
	}
	return j.Driver.Signal(ctx, j.Target, j.Container.StopSignal)
}
