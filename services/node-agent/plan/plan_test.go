package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// beat is something that happens, what the agent then does, and the status that it leaves.
type beat struct {
	happens      func(*world)
	does, status string
}

func nothing(*world) {}

func exits(name string, code int32) func(*world) { return func(w *world) { w.exit(name, code) } }
func after(d time.Duration) func(*world)         { return func(w *world) { w.now = w.now.Add(d) } }
func deleted(w *world)                           { w.Deadline = w.now.Add(30 * time.Second) }

func (w *world) with(change func(*world)) *world {
	change(w)
	return w
}

const (
	always, onFailure, never = corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever

	sandbox = "run sandbox, wire sandbox, "
)

var started = beat{nothing, sandbox + "start app", "Running ready: app running/0"}

type story struct {
	world *world
	beats []beat
}

func tell(t *testing.T, stories map[string]story) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			for i, b := range story.beats {
				b.happens(story.world)
				if did, status := story.world.settle(), story.world.summary(); did != b.does || status != b.status {
					t.Fatalf("beat %d did %q and left %q\nwant %q and %q", i, did, status, b.does, b.status)
				}
			}
		})
	}
}

func TestLives(t *testing.T) {
	tell(t, map[string]story{
		"a crash is restarted at once, and later ones with back-off": {newWorld(always, nil, "app"), []beat{
			started,
			{exits("app", 1), "start app", "Running ready: app running/1"},
			{exits("app", 1), "", "Running: app CrashLoopBackOff/1"},
			{after(9 * time.Second), "", "Running: app CrashLoopBackOff/1"},
			{after(time.Second), "start app, remove app", "Running ready: app running/2"},
			{exits("app", 1), "", "Running: app CrashLoopBackOff/2"},
			{(*world).restartAgent, "wire sandbox", "Running: app CrashLoopBackOff/2"},
			{after(19 * time.Second), "", "Running: app CrashLoopBackOff/2"},
			{after(time.Second), "start app, remove app", "Running ready: app running/3"},
			{after(stableRun), "", "Running ready: app running/3"},
			{exits("app", 1), "start app, remove app", "Running ready: app running/4"},
		}},
		"the loss of a sandbox is not a crash": {newWorld(always, nil, "app"), []beat{
			started,
			{exits("app", 1), "start app", "Running ready: app running/1"},
			{func(w *world) { w.Found.Sandbox.Running = false }, "stop app, remove sandbox, " + sandbox + "start app, remove app", "Running ready: app running/2"},
		}},
		"OnFailure ends with a success": {newWorld(onFailure, nil, "app"), []beat{
			started,
			{exits("app", 2), "start app", "Running ready: app running/1"},
			{exits("app", 0), "remove sandbox", "Succeeded: app Completed/1"},
			{(*world).restartAgent, "", "Succeeded: app Completed/1"},
		}},
		"Never waits for every container": {newWorld(never, nil, "a", "b"), []beat{
			{nothing, sandbox + "start a, start b", "Running ready: a running/0, b running/0"},
			{exits("a", 1), "", "Running: a Error/0, b running/0"},
			{exits("b", 0), "remove sandbox", "Failed: a Error/0, b Completed/0"},
		}},
		"a container's own rule beats the pod's policy": {newWorld(never, nil, "app").with(func(w *world) {
			w.Pod.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{
				Action:    corev1.ContainerRestartRuleActionRestart,
				ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{42}},
			}}
		}), []beat{
			started,
			{exits("app", 42), "start app", "Running ready: app running/1"},
			{exits("app", 1), "remove sandbox", "Failed: app Error/1"},
		}},
		"init containers run in turn, and again in a new sandbox": {newWorld(always, []string{"a", "b"}, "app"), []beat{
			{nothing, sandbox + "start a", "Pending: a running/0, b PodInitializing/0, app PodInitializing/0"},
			{exits("a", 1), "start a", "Pending: a running/1, b PodInitializing/0, app PodInitializing/0"},
			{exits("a", 0), "start b", "Pending: a Completed/1, b running/0, app PodInitializing/0"},
			{exits("b", 0), "start app", "Running ready: a Completed/1, b Completed/0, app running/0"},
			{
				func(w *world) { w.Found.Sandbox.Running = false }, "stop app, remove sandbox, " + sandbox + "start a, remove a",
				"Running: a running/2, b Completed/0, app PodInitializing/0",
			},
		}},
		"a failed init container fails a pod that never restarts": {newWorld(never, []string{"a"}, "app"), []beat{
			{nothing, sandbox + "start a", "Pending: a running/0, app PodInitializing/0"},
			{exits("a", 1), "remove sandbox", "Failed: a Error/0, app PodInitializing/0"},
		}},
		"sidecars start first, restart, and stop last in reverse": {newWorld(never, []string{"sidecar1", "sidecar2"}, "app").with(func(w *world) { w.unready = true }), []beat{
			{nothing, sandbox + "start sidecar1", "Pending: sidecar1 running/0, sidecar2 PodInitializing/0, app PodInitializing/0"},
			{func(w *world) { w.unready = false }, "start sidecar2, start app", "Running ready: sidecar1 running/0, sidecar2 running/0, app running/0"},
			{exits("sidecar1", 0), "start sidecar1", "Running ready: sidecar1 running/1, sidecar2 running/0, app running/0"},
			{exits("app", 0), "stop sidecar2, stop sidecar1, remove sandbox", "Succeeded: sidecar1 Completed/1, sidecar2 Completed/0, app Completed/0"},
		}},
		"a bad image backs off": {newWorld(always, nil, "app").with(func(w *world) { w.pullError = "no such image" }), []beat{
			{nothing, sandbox + "start app", "Pending: app ErrImagePull/0"},
			{after(freshFailure), "", "Pending: app ImagePullBackOff/0"},
			{after(firstBackOff - freshFailure), "start app", "Pending: app ErrImagePull/0"},
			{after(firstBackOff), "", "Pending: app ImagePullBackOff/0"},
			{deleted, "remove sandbox", "Failed: app ImagePullBackOff/0"},
		}},
		"deletion drains before the signal, and kills after the grace": {newWorld(always, nil, "app").with(func(w *world) { w.stubborn = true }), []beat{
			started,
			{deleted, "drain, stop app", "Running ready: app running/0"},
			{after(29 * time.Second), "", "Running ready: app running/0"},
			{after(time.Second), "kill app, remove sandbox, remove app", "Failed: app Error/0"},
		}},
		"a failed liveness probe restarts even a clean exit": {newWorld(onFailure, nil, "app"), []beat{
			started,
			{func(w *world) { w.Health[w.Found.Containers[0].ID] = Health{Failed: "liveness"} }, "stop app, start app", "Running ready: app running/1"},
		}},
		"a new image replaces the container": {newWorld(always, nil, "app"), []beat{
			started,
			{func(w *world) { w.Pod.Spec.Containers[0].Image = "two" }, "stop app, start app", "Running ready: app running/1"},
		}},
		"a restarted agent adopts, and one that finds nothing counts a restart": {newWorld(always, nil, "app"), []beat{
			started,
			{(*world).restartAgent, "wire sandbox", "Running ready: app running/0"},
			{func(w *world) { w.restartAgent(); w.Found = engine.Pod{} }, sandbox + "start app", "Running ready: app running/1"},
		}},
		"a pod that has run is not run again when its container is lost": {newWorld(never, nil, "app"), []beat{
			started,
			{func(w *world) { w.restartAgent(); w.Found = engine.Pod{} }, "", "Failed: app ContainerStatusUnknown/0"},
		}},
		"activeDeadlineSeconds": {newWorld(always, nil, "app").with(func(w *world) { w.Pod.Spec.ActiveDeadlineSeconds = new(int64(5)) }), []beat{
			started,
			{after(5 * time.Second), "stop app, remove sandbox", "Failed: app Completed/0"},
		}},
		"nothing starts without its volumes, or when refused": {newWorld(always, nil, "app").with(func(w *world) { w.Mounted = false }), []beat{
			{nothing, "", "Pending: app ContainerCreating/0"},
			{func(w *world) { w.Mounted, w.Refusal = true, "no" }, "", "Pending: app CreateContainerConfigError/0"},
		}},
	})
}

func TestMergeKeepsOthersConditionsAndDatesOnlyChanges(t *testing.T) {
	w := newWorld(always, nil, "app")
	w.Pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}
	w.settle()
	began := w.now
	if ready := find(w.Pod.Status.Conditions, corev1.PodReady); ready.Reason != "ReadinessGatesNotReady" {
		t.Fatalf("with a closed gate, Ready is %+v", ready)
	}
	w.Pod.Status.Conditions = append(w.Pod.Status.Conditions, corev1.PodCondition{Type: "example.com/gate", Status: corev1.ConditionTrue})
	w.now = w.now.Add(time.Minute)
	w.settle()
	conditions := w.Pod.Status.Conditions
	if ready := find(conditions, corev1.PodReady); ready.Status != corev1.ConditionTrue || !ready.LastTransitionTime.Time.Equal(w.now) {
		t.Errorf("with the gate open, Ready is %+v", ready)
	}
	if !find(conditions, corev1.ContainersReady).LastTransitionTime.Time.Equal(began) || find(conditions, "example.com/gate").Type == "" {
		t.Errorf("other conditions were changed: %+v", conditions)
	}
}
