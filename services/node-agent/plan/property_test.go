package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Whatever happens to a pod, and in whatever order its actions finish, its plans keep their
// promises, it recovers once it is left alone, and deleting it leaves nothing.
func TestAnyHistory(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := []corev1.RestartPolicy{always, onFailure, never}[random.IntN(3)]
		inits := [][]string{nil, {"a"}, {"a", "b"}, {"sidecar", "a"}}[random.IntN(4)]
		w := newWorld(policy, inits, []string{"x", "y"}[:1+random.IntN(2)]...)
		w.stubborn = random.IntN(2) == 0
		w.Solo, w.gateFails = len(inits) == 0 && len(w.Pod.Spec.Containers) == 1, random.IntN(4) == 0
		if random.IntN(3) == 0 {
			restartsAllOn42(&w.Pod.Spec.Containers[0])
		}
		for step := range 150 {
			disturb(w, random)
			before := w.Status
			w.plan()
			if broken := brokenPromise(w, before); broken != "" {
				t.Fatalf("seed %d, step %d: %s (%s)", seed, step, broken, w.summary())
			}
		}

		w.pullError = ""
		wait(w, func() { w.exit("a", 0); w.exit("b", 0) })
		ready := find(w.Status.Conditions, corev1.PodReady).Status == corev1.ConditionTrue
		waiting := slices.ContainsFunc(w.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil })
		if policy == always && !ready || waiting && w.Status.Phase != corev1.PodFailed {
			t.Fatalf("seed %d: the pod did not recover: %s", seed, w.summary())
		}
		deleted(w)
		wait(w, func() {})
		if !w.last.Cleared || w.Found.Sandbox.ID != "" || len(w.Found.Containers) > 0 {
			t.Fatalf("seed %d: deletion left %+v", seed, w.Found)
		}
	}
}

// wait lets time pass only as the plans ask, so one that forgets to ask stays stuck.
func wait(w *world, meanwhile func()) {
	for range 30 {
		w.settle()
		meanwhile()
		w.settle()
		w.now = w.now.Add(w.last.Again)
	}
}

func disturb(w *world, random *rand.Rand) {
	var victim engine.Container
	if n := len(w.Found.Containers); n > 0 {
		victim = w.Found.Containers[random.IntN(n)]
	}
	switch random.IntN(40) {
	case 0, 1, 2, 3, 4:
		w.exit(victim.Name, 0)
	case 5, 6:
		w.exit(victim.Name, 1)
	case 7:
		w.Found.Sandbox.Running = w.Found.Sandbox.ID == engine.Own
	case 8:
		w.Found.Containers = slices.DeleteFunc(w.Found.Containers, func(c engine.Container) bool { return c.ID == victim.ID })
	case 9:
		w.restartAgent()
	case 10:
		w.Health[victim.ID] = Health{Failed: "liveness"}
	case 11:
		w.pullError = []string{"", "", "no such image"}[random.IntN(3)]
	case 12, 13, 14, 15, 16, 17:
		w.now = w.now.Add(time.Duration(random.IntN(60)) * time.Second)
	case 18:
		debugs(w)
	case 19:
		requests(fmt.Sprint(1+random.IntN(3)), "1Gi")(w)
	default:
		if len(w.pending) > 0 {
			w.finish(random.IntN(len(w.pending)))
		}
	}
}

func brokenPromise(w *world, before corev1.PodStatus) string {
	running := map[string]int{}
	for _, c := range w.Found.Containers {
		if c.State == engine.Running {
			running[c.Name]++
		}
	}
	ended := before.Phase == corev1.PodSucceeded || before.Phase == corev1.PodFailed
	if ended && w.Status.Phase != before.Phase {
		return "a final phase changed"
	}
	for _, action := range w.last.Actions {
		switch {
		case action.Verb == Start && (ended || running[action.Target] > 0):
			return "a start of what is running, or has ended"
		case action.Verb == Start && w.Found.Sandbox.ID == "" && w.Solo && w.Reserved.IsValid() && action.Container.Attempt == 0 && action.Target == "x":
			// It makes its own.
		case action.Verb == RunSandbox && running["x"] > 0:
			return "a new network for a running container"
		case action.Verb == Start && (!w.Found.Sandbox.Running || w.Wired != w.Found.Sandbox.ID):
			return "a start without a network"
		case action.Verb == Start && action.Target >= "x" && running["a"]+running["b"] > 0:
			return "a start before the init containers have finished"
		case action.Verb == RemoveSandbox && len(running) > 0, action.Verb == Remove && action.Container.State == engine.Running:
			return "a removal from under a running container"
		}
	}
	for i, c := range w.Status.ContainerStatuses {
		if c.Ready && (running[c.Name] != 1 || !w.Found.Sandbox.Running) {
			return c.Name + " is ready and cannot serve"
		}
		if before.ContainerStatuses != nil && c.RestartCount < before.ContainerStatuses[i].RestartCount {
			return fmt.Sprintf("the restarts of %s fell to %d", c.Name, c.RestartCount)
		}
	}
	return ""
}
