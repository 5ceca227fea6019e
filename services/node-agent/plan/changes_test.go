package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func debugs(w *world) {
	w.Pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "one"}}}
}

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func requests(cpu, memory string) func(*world) {
	return func(w *world) { w.Pod.Spec.Containers[0].Resources.Requests = amounts(cpu, memory) }
}

func restartsAllOn42(c *corev1.Container) {
	c.RestartPolicyRules = []corev1.ContainerRestartRule{{
		Action:    corev1.ContainerRestartRuleActionRestartAllContainers,
		ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{42, 0}},
	}}
}

func TestChangesToARunningPod(t *testing.T) {
	tell(t, map[string]story{
		"an ephemeral container runs once, and ends with its pod": {newWorld(always, nil, "app"), []beat{
			started,
			{debugs, "start debug", "Running ready: app running/0, debug running/0"},
			{exits("debug", 1), "", "Running ready: app running/0, debug Error/0"},
			{(*world).restartAgent, "wire sandbox", "Running ready: app running/0, debug Error/0"},
			{deleted, "drain, stop app, remove sandbox, remove app, remove debug", "Succeeded: app Completed/0, debug Error/0"},
		}},
		"an ephemeral container neither waits for init containers nor keeps a pod alive": {newWorld(never, []string{"a"}, "app").with(debugs), []beat{
			{nothing, sandbox + "start a, start debug", "Pending: a running/0, app PodInitializing/0, debug running/0"},
			{exits("a", 0), "start app", "Running ready: a Completed/0, app running/0, debug running/0"},
			{exits("app", 0), "stop debug, remove sandbox", "Succeeded: a Completed/0, app Completed/0, debug Completed/0"},
		}},
		"an ephemeral container's slow start holds up no restart": {newWorld(always, nil, "app"), []beat{
			started,
			{func(w *world) { debugs(w); w.Busy[Task{Start, "debug"}] = true; w.exit("app", 1) }, "start app", "Running ready: app running/1, debug ContainerCreating/0"},
		}},
		"a resize restarts only what its policy says, and is no crash": {newWorld(always, nil, "app").with(func(w *world) {
			requests("1", "1Gi")(w)
			w.Pod.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
		}), []beat{
			started,
			{requests("2", "1Gi"), "resize app", "Running ready: app running/0"},
			{(*world).restartAgent, "wire sandbox", "Running ready: app running/0"},
			{requests("2", "2Gi"), "stop app, start app", "Running ready: app running/1"},
			{requests("2", "3Gi"), "stop app, start app, remove app", "Running ready: app running/2"},
			{requests("2", "4Gi"), "stop app, start app, remove app", "Running ready: app running/3"},
		}},
		"a rule restarts all containers in the same sandbox": {newWorld(never, []string{"a", "sidecar"}, "x", "y").with(func(w *world) {
			restartsAllOn42(&w.Pod.Spec.InitContainers[1])
		}), []beat{
			{nothing, sandbox + "start a", "Pending: a running/0, sidecar PodInitializing/0, x PodInitializing/0, y PodInitializing/0"},
			{exits("a", 0), "start sidecar, start x, start y", "Running ready: a Completed/0, sidecar running/0, x running/0, y running/0"},
			{exits("y", 1), "", "Running: a Completed/0, sidecar running/0, x running/0, y Error/0"},
			{exits("sidecar", 42), "kill x, start a", "Running: a running/1, sidecar RestartingAllContainers/0, x RestartingAllContainers/0, y RestartingAllContainers/0"},
			{(*world).restartAgent, "wire sandbox", "Running: a running/1, sidecar RestartingAllContainers/0, x RestartingAllContainers/0, y RestartingAllContainers/0"},
			{exits("a", 0), "start sidecar, start x, start y", "Running ready: a Completed/1, sidecar running/1, x running/1, y running/1"},
			{func(w *world) { w.exit("x", 0); w.exit("y", 0) }, "stop sidecar, remove sandbox", "Succeeded: a Completed/1, sidecar Completed/1, x Completed/1, y Completed/1"},
		}},
	})
}

func TestBackOffGrowsToFiveMinutesAndResets(t *testing.T) {
	w := newWorld(always, nil, "app")
	w.settle()
	crash := func(wantSeconds int) {
		t.Helper()
		w.exit("app", 1)
		if w.settle(); w.last.Again != time.Duration(wantSeconds)*time.Second {
			t.Fatalf("the wait is %s, want %d seconds", w.last.Again, wantSeconds)
		}
		w.now = w.now.Add(w.last.Again)
		w.settle()
	}
	for _, seconds := range []int{0, 10, 20, 40, 80, 160, 300, 300} {
		crash(seconds)
	}
	w.now = w.now.Add(stableRun)
	crash(0)
	crash(10)
}

func TestAResizeShowsInTheStatus(t *testing.T) {
	w := newWorld(always, nil, "app").with(requests("1", "1Gi"))
	w.settle()
	expect := func(allocated, inForce, pending string, inProgress bool) {
		t.Helper()
		status := w.Pod.Status
		app := status.ContainerStatuses[0]
		if app.AllocatedResources.Cpu().String() != allocated || app.Resources.Requests.Cpu().String() != inForce ||
			find(status.Conditions, corev1.PodResizePending).Reason != pending || (find(status.Conditions, corev1.PodResizeInProgress).Type != "") != inProgress {
			t.Fatalf("the status is %s", &status)
		}
	}
	requests("2", "1Gi")(w)
	w.Hold = Hold{Reason: corev1.PodReasonDeferred}
	if did := w.settle(); did != "" || w.last.Again != roomCheck || !Resized(w.Pod) {
		t.Fatalf("a deferred resize did %q, and is looked at again in %s", did, w.last.Again)
	}
	expect("1", "1", corev1.PodReasonDeferred, false)
	w.Hold = Hold{}
	w.plan()
	expect("2", "1", "", true)
	w.settle()
	if expect("2", "2", "", false); Resized(w.Pod) {
		t.Error("the pod still counts as resized")
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct{ cpu, memory, othersCPU, want string }{
		{"3", "1Gi", "1", ""},
		{"3", "1Gi", "2", "Node didn't have enough resource: cpu, requested: 3000, used: 2000, capacity: 4000"},
		{"3", "5Gi", "2", "Node didn't have enough capacity: memory, requested: 5368709120, capacity: 4294967296"},
		{"1", "2Gi", "9", ""},
	} {
		w := newWorld(always, nil, "app").with(requests("2", "1Gi"))
		w.settle()
		requests(c.cpu, c.memory)(w)
		if got := Judge(w.Pod, amounts("4", "4Gi"), []corev1.ResourceList{amounts(c.othersCPU, "1Gi")}); got.Message != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
