package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// world plays the engine and the worker around the planner.
type world struct {
	Observed
	now  time.Time
	last Plan
	made int
	// pending are the actions that have begun and not finished.
	pending []Action
	// stubborn containers ignore their stop signal.
	stubborn bool
	// pullError, if set, fails every Start.
	pullError string
	// unready containers have yet to pass their probes.
	unready bool
	// gateFails has no container start as its own sandbox.
	gateFails bool
}

var address = netip.MustParseAddr("10.244.1.2")

func newWorld(policy corev1.RestartPolicy, inits []string, apps ...string) *world {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}, Spec: corev1.PodSpec{RestartPolicy: policy}}
	for _, name := range inits {
		c := corev1.Container{Name: name, Image: "one"}
		if strings.HasPrefix(name, "sidecar") {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	for _, name := range apps {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "one"})
	}
	return &world{now: time.Unix(1e9, 0), Observed: Observed{
		Memory: NewMemory(corev1.PodStatus{}), Pod: pod, Mounted: true,
		HostIP: netip.MustParseAddr("172.18.0.2"), Range: netip.MustParsePrefix("10.244.1.0/24"),
	}}
}

// plan plans once, and begins the actions.
func (w *world) plan() {
	if sandbox := w.Found.Sandbox; sandbox.ID == engine.Own {
		w.Reserved = sandbox.Address
		if !slices.ContainsFunc(w.Found.Containers, func(c engine.Container) bool { return c.ID == sandbox.Holder && c.State == engine.Running }) {
			w.Found.Sandbox = engine.Sandbox{}
		}
	}
	for _, c := range w.Found.Containers {
		if health := w.Health[c.ID]; health.Failed == "" {
			w.Health[c.ID] = Health{Started: !w.unready, Ready: !w.unready}
		}
	}
	w.last = For(w.Observed, w.now)
	w.Status = w.last.Status
	w.Pod.Status = Merge(w.Pod.Status, w.Status, w.now)
	for _, action := range w.last.Actions {
		w.Busy[action.Task], w.pending = true, append(w.pending, action)
		if action.Verb == Stop {
			w.Stopping[action.Target] = action.Stopping
		}
	}
}

// finish completes one of the pending actions, and returns it in words.
func (w *world) finish(i int) string {
	action := w.pending[i]
	w.pending = slices.Delete(w.pending, i, i+1)
	delete(w.Busy, action.Task)
	w.made++
	switch id := fmt.Sprint("id", w.made); action.Verb {
	case Reserve:
		w.Reserved = address
	case RunSandbox:
		w.Found.Sandbox = engine.Sandbox{ID: id, Holder: id, Running: true, Address: address}
	case WireSandbox:
		w.Wired = w.Found.Sandbox.ID
	case RemoveSandbox:
		w.Found.Sandbox = engine.Sandbox{}
	case Drain:
		w.Drained = true
	case Start:
		if w.pullError != "" {
			w.Failures[action.Task] = Failure{ErrImagePull, w.pullError, w.now, w.Failures[action.Task].Count + 1}
			break
		}
		delete(w.Failures, action.Task)
		if life := action.Container.Life; life.Sandbox == engine.Own && !strings.HasPrefix(life.Name, "debug") {
			if w.NeedsSandbox = w.gateFails; w.gateFails {
				break
			}
			w.Found.Sandbox, w.Wired = engine.Sandbox{ID: engine.Own, Holder: id, Running: true, Address: address}, engine.Own
		}
		w.Found.Containers = append(w.Found.Containers, engine.Container{
			Life: action.Container.Life, ID: id, State: engine.Running, StartedAt: w.now,
			Resources: recipe.Resources(w.Pod, recipe.Container(w.Granted(), action.Target)),
		})
	case Resize:
		for i, c := range w.Found.Containers {
			if c.ID == action.Target {
				w.Found.Containers[i].Resources = action.Resources
			}
		}
	case Stop:
		action.Stopping.Signalled = w.now
		if w.Stopping[action.Target] = action.Stopping; !w.stubborn {
			w.exit(action.Container.Name, 0)
		}
	case Kill:
		w.exit(action.Container.Name, 137)
	case Remove:
		w.Found.Containers = slices.DeleteFunc(w.Found.Containers, func(c engine.Container) bool { return c.ID == action.Target })
	}
	return strings.TrimSpace(string(action.Verb) + " " + action.Container.Name)
}

// settle plans and acts until there is nothing to do at this moment, and returns what was done.
func (w *world) settle() string {
	var done []string
	for w.plan(); len(w.pending) > 0; w.plan() {
		if done = append(done, w.finish(0)); len(done) > 100 {
			panic("the plans never settle: " + strings.Join(done, ", "))
		}
	}
	return strings.Join(done, ", ")
}

func (w *world) exit(name string, code int32) {
	for i := range w.Found.Containers {
		if c := &w.Found.Containers[i]; c.Name == name && c.State == engine.Running {
			c.State, c.ExitCode, c.FinishedAt, c.Reason = engine.Exited, code, w.now, engine.Failed
			if code == 0 {
				c.Reason = engine.Completed
			}
		}
	}
}

// restartAgent loses all that the agent knew, and the actions that it had begun.
func (w *world) restartAgent() {
	deadline := w.Deadline
	w.Memory, w.pending = NewMemory(w.Pod.Status), nil
	w.Deadline = deadline
}

// summary reads like "Running ready: app running/1", with each container's restarts.
func (w *world) summary() string {
	text := string(w.Status.Phase)
	if find(w.Status.Conditions, corev1.PodReady).Status == corev1.ConditionTrue {
		text += " ready"
	}
	var containers []string
	for _, c := range slices.Concat(w.Status.InitContainerStatuses, w.Status.ContainerStatuses, w.Status.EphemeralContainerStatuses) {
		state := "running"
		if c.State.Waiting != nil {
			state = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			state = c.State.Terminated.Reason
		}
		containers = append(containers, fmt.Sprintf("%s %s/%d", c.Name, state, c.RestartCount))
	}
	return text + ": " + strings.Join(containers, ", ")
}
