package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func solo(policy corev1.RestartPolicy) *world {
	return newWorld(policy, nil, "app").with(func(w *world) { w.Solo = true })
}

var startedSolo = beat{nothing, "reserve address, start app", "Running ready: app running/0"}

func TestAContainerThatIsItsOwnSandbox(t *testing.T) {
	tell(t, map[string]story{
		"its first crash brings a sandbox, and counts": {solo(always), []beat{
			startedSolo,
			{exits("app", 1), sandbox + "start app", "Running ready: app running/1"},
			{exits("app", 1), "", "Running: app CrashLoopBackOff/1"},
			{after(10 * time.Second), "start app, remove app", "Running ready: app running/2"},
		}},
		"it is adopted":             {solo(always), []beat{startedSolo, {(*world).restartAgent, "wire sandbox", "Running ready: app running/0"}}},
		"it ends and keeps its log": {solo(never), []beat{startedSolo, {exits("app", 0), "", "Succeeded: app Completed/0"}}},
		"it is deleted":             {solo(always), []beat{startedSolo, {deleted, "drain, stop app, remove app", "Succeeded: app Completed/0"}}},
		"the gate refuses it": {solo(always).with(func(w *world) { w.gateFails = true }), []beat{
			{nothing, "reserve address, start app, " + sandbox + "start app", "Running ready: app running/0"},
		}},
		"an ephemeral container outlives it": {solo(always), []beat{
			startedSolo,
			{debugs, "start debug", "Running ready: app running/0, debug running/0"},
			{exits("app", 1), sandbox + "start app", "Running ready: app running/1, debug running/0"},
		}},
		"an ephemeral container needs no image of the pod's": {solo(always).with(func(w *world) { w.pullError = "no such image" }), []beat{
			{nothing, "reserve address, start app", "Pending: app ErrImagePull/0"},
			{func(w *world) { debugs(w); w.pullError = "" }, sandbox + "start debug", "Pending: app ErrImagePull/0, debug running/0"},
		}},
	})
}

func TestAPodKeepsItsAddressBetweenItsOwnSandboxAndARealOne(t *testing.T) {
	w := solo(always)
	w.settle()
	debugs(w)
	w.settle()
	w.exit("app", 1)
	w.plan()
	if w.Status.PodIP != address.String() || find(w.Status.Conditions, corev1.PodReadyToStartContainers).Status != corev1.ConditionTrue {
		t.Errorf("the pod has lost its network: %s", &w.Status)
	}
	if debug := w.Found.Containers[1]; len(w.pending) != 1 || w.pending[0].Verb != RunSandbox || w.pending[0].Beside != debug.ID {
		t.Errorf("want a sandbox that joins %s, got %+v", debug.ID, w.pending)
	}
}
