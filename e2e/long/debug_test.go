package long

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestKubectlDebugLooksIntoAPodWithoutAShell(t *testing.T) {
	u := newShellUser(t)
	runPod(u, "app", "containers: [{name: app, $SPECIMEN, command: [specimen, serve], readinessProbe: {tcpSocket: {port: 8080}}}]")
	debug := func(name string, more ...string) []string {
		return append([]string{"debug", "app", "--image=busybox", "--image-pull-policy=Never", "--profile=general", "-c", name}, more...)
	}
	u.Kubectl(debug("once", "--target=app", "--", "sh", "-c", "ps; ls /proc/1/root/usr/local/bin; wget -qO- localhost:8080/peer; exit 3")...)
	pod := u.AwaitPod("app", "has been debugged", func(pod *corev1.Pod) bool { return cluster.StatusOf(pod, "once").State.Terminated != nil })
	u.Expect(u.Kubectl("logs", "app", "-c", "once"), "specimen serve", "e2e specimen", "127.0.0.1")
	expectEqual(t, "the exit code", cluster.StatusOf(pod, "once").State.Terminated.ExitCode, 3)

	// Without a target, it has no processes but its own.
	terminal := u.Start(debug("attached", "-i", "--", "sh", "-c", "trap exit TERM; (while sleep 0.2; do echo waiting; done) & wait")...)
	terminal.Await("waiting")
	expectEqual(t, "the application's processes", u.Shell("app", "attached", "pidof specimen || echo none"), "none")

	u.Kubectl("debug", "app", "--image=absent", "--image-pull-policy=Never", "--profile=general", "-c", "absent")
	pod = u.AwaitPod("app", "lacks the image", func(pod *corev1.Pod) bool {
		waiting := cluster.StatusOf(pod, "absent").State.Waiting
		return waiting != nil && waiting.Reason == "ErrImageNeverPull"
	})
	if !cluster.IsReady(pod) || cluster.App(pod).RestartCount+cluster.StatusOf(pod, "once").RestartCount > 0 {
		t.Errorf("debugging disturbed the pod: %s", &pod.Status)
	}
}
