package pods

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/probe"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// How much of its log stands in for a container's termination message.
const (
	lastLines = 80
	lastBytes = 2048
)

// readEngine looks at the pod's containers, and forgets what it knew of those that are gone.
func (w *worker) readEngine(ctx context.Context) error {
	found, err := w.Driver.Pod(ctx, w.id.UID)
	if err != nil {
		return err
	}
	w.readAddress(&found.Sandbox)
	w.readOwnSandbox(&found)
	lastWords := map[string]string{}
	for i, c := range found.Containers {
		if c.State != engine.Exited {
			continue
		}
		words, known := w.lastWords[c.ID]
		if !known {
			words = strings.ToValidUTF8(cmp.Or(c.Message, w.readLastWords(ctx, c)), "?")
		}
		lastWords[c.ID], found.Containers[i].Message = words, words
	}
	w.seen.Found, w.lastWords = found, lastWords
	maps.DeleteFunc(w.seen.Stopping, func(id string, _ plan.Stopping) bool {
		return !slices.ContainsFunc(found.Containers, func(c engine.Container) bool { return c.ID == id })
	})
	return nil
}

func (w *worker) readLastWords(ctx context.Context, c engine.Container) string {
	words := w.Files.LastWords(w.id.UID, c.Life)
	if words != "" || c.ExitCode == 0 || recipe.Container(w.seen.Pod, c.Name).TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		return words
	}
	var log bytes.Buffer
	if err := w.Driver.Logs(ctx, c, docker.LogOptions{Tail: ptr.To[int64](lastLines)}, &log); err != nil {
		return "Error on reading termination message from logs: " + err.Error()
	}
	return string(log.Bytes()[max(log.Len()-lastBytes, 0):])
}

// followProbes has exactly the running containers probed. One whose postStart hook is still running
// has not started.
func (w *worker) followProbes(ctx context.Context) {
	running := map[string]bool{}
	for _, c := range w.seen.Found.Containers {
		running[c.ID] = c.State == engine.Running
		if !running[c.ID] || w.probes[c.ID] != nil {
			continue
		}
		hooks := recipe.Container(w.seen.Pod, c.Name).Lifecycle
		if hooks == nil || hooks.PostStart == nil || !w.seen.Busy[plan.Task{Verb: plan.Start, Target: c.Name}] {
			w.startProbes(ctx, c)
		}
	}
	for id, cancel := range w.probes {
		if !running[id] {
			cancel()
			delete(w.probes, id)
			delete(w.seen.Health, id)
		}
	}
}

func (w *worker) startProbes(ctx context.Context, c engine.Container) {
	target := w.target(w.seen.Pod, w.seen.Found.Sandbox, c)
	health := probe.Initial(target.Container)
	// A container that is adopted stays as it was until its probes say otherwise.
	for _, status := range slices.Concat(w.seen.Status.InitContainerStatuses, w.seen.Status.ContainerStatuses) {
		if status.ContainerID == engine.IDPrefix+c.ID {
			health.Started, health.Ready = health.Started || ptr.Deref(status.Started, false), health.Ready || status.Ready
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	w.seen.Health[c.ID], w.probes[c.ID] = health, cancel
	// A result may arrive just after its container was seen to end.
	post := func(apply func()) {
		w.post(ctx, func() {
			if ctx.Err() == nil {
				apply()
			}
		})
	}
	watch := &probe.Watch{
		Target: target, StartedAt: c.StartedAt, Health: health,
		Changed: func(health plan.Health) { post(func() { w.seen.Health[c.ID] = health }) },
		Unhealthy: func(message string) {
			post(func() {
				if _, stopping := w.seen.Stopping[c.ID]; !stopping {
					w.publisher.tell(c.Name, corev1.EventTypeWarning, "Unhealthy", message)
				}
			})
		},
	}
	w.tasks.Go(func() { watch.Follow(ctx) })
}

func (m *Manager) target(pod *corev1.Pod, sandbox engine.Sandbox, c engine.Container) probe.Target {
	return probe.Target{
		Container: recipe.Container(pod, c.Name), Address: sandbox.Address.String(),
		Run: func(ctx context.Context, command []string, output io.Writer) (int, error) {
			return m.Driver.Run(ctx, c.ID, command, output)
		},
	}
}
