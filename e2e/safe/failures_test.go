package safe

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestABadImageShowsWhyItDoesNotStart(t *testing.T) {
	u := newUser(t)
	image := u.EmptyRegistry() + "/missing:1"
	u.Apply(cluster.Pod{Name: "bad", Image: image}.Manifest())

	u.Start("get", "pods", "--watch").Await("bad 0/1 ImagePullBackOff")
	u.AwaitEvents(`Failed: Failed to pull image "`+image+`"`, "Error: ErrImagePull", "BackOff: Back-off pulling image")
	u.Expect(u.Kubectl("describe", "pod", "bad"), "State: Waiting", "ErrImagePull", "Back-off pulling image")
}

func TestACrashingCommandShowsWhyItDoesNotRun(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{Name: "crash", Command: `[specimen, exit, "3", no database]`}.Manifest())

	u.Start("get", "pods", "--watch").Await("crash 0/1 CrashLoopBackOff")
	u.AwaitEvents("BackOff: Back-off restarting failed container")
	u.Expect(u.Kubectl("describe", "pod", "crash"), "Reason: Error", "Exit Code: 3", "Back-off restarting failed container")
	// Right after a restart the container has printed nothing yet.
	u.Until("the log tells why", func() error { return cluster.Has(u.Try("logs", "crash").Output(), "no database") })
}

func TestAnUnschedulablePodShowsEachNodesReason(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{Name: "huge", Container: `resources: {requests: {cpu: "10000"}}`, Spec: cluster.On("node-2")}.Manifest())

	u.AwaitEvents("FailedScheduling")
	u.Expect(u.Kubectl("get", "pods"), "huge 0/1 Pending")
	u.Expect(u.Kubectl("describe", "pod", "huge"), "PodScheduled False", "FailedScheduling",
		"0/2 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector.")
}

func TestAPodThatIsNotRestartedEndsWithItsExitCode(t *testing.T) {
	u := newUser(t)
	u.Apply(
		cluster.Pod{Name: "good", Command: "[specimen, echo, done]", Spec: "restartPolicy: OnFailure"}.Manifest(),
		cluster.Pod{Name: "bad", Command: `[specimen, exit, "7", oops]`, Spec: "restartPolicy: Never"}.Manifest())

	good, bad := u.AwaitPod("good", "has ended", cluster.HasEnded), u.AwaitPod("bad", "has ended", cluster.HasEnded)
	if good.Status.Phase != corev1.PodSucceeded || bad.Status.Phase != corev1.PodFailed || cluster.App(bad).State.Terminated.ExitCode != 7 {
		t.Errorf("want Succeeded, and Failed with 7, got:\n%s\n%s", &good.Status, &bad.Status)
	}
	u.Expect(u.Kubectl("get", "pods"), "good 0/1 Completed 0", "bad 0/1 Error 0")
}
