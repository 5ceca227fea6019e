package safe

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

const secret = `
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "s3cret $HOME 'x'"}`

func TestAPodGetsItsEnvironment(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.ConfigMap("settings", "blue"), secret)
	u.Run(cluster.Pod{Name: "app", Container: `
envFrom: [{prefix: ALL_, configMapRef: {name: settings}}]
env:
  - {name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: key}}}
  - {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
  - {name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - {name: SKY, value: light-$(COLOUR)}`})

	u.Expect(u.Exec("app", "env"), "ALL_key=blue", "COLOUR=blue", "PASSWORD=s3cret $HOME 'x'", "SKY=light-blue",
		"ADDRESS="+u.Pod("app").Status.PodIP, "HOSTNAME=app", "KUBERNETES_SERVICE_HOST=10.96.0.1")
}

func TestVolumesHoldConfigMapsAndSecretsAndFollowThem(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.ConfigMap("settings", "blue"), secret)
	u.Run(cluster.Pod{
		Name:      "app",
		Container: "volumeMounts: [{name: settings, mountPath: /settings}, {name: login, mountPath: /login}]",
		Spec:      "volumes: [{name: settings, configMap: {name: settings}}, {name: login, secret: {secretName: login}}]",
	})
	u.Expect(u.Exec("app", "cat", "/settings/key"), "blue")
	u.Expect(u.Exec("app", "cat", "/login/password"), "s3cret $HOME 'x'")
	u.Expect(u.TryExec("app", "write", "/settings/key", "red").Stderr, "read-only file system")

	u.Apply(cluster.ConfigMap("settings", "green"))
	u.Until("the file follows the ConfigMap", func() error { return cluster.Has(u.Exec("app", "cat", "/settings/key"), "green") })
}

func TestAPodWaitsForAMissingConfigMap(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{Name: "app", Container: "envFrom: [{configMapRef: {name: late}}]"}.Manifest())
	u.Start("get", "pods", "--watch").Await("app 0/1 CreateContainerConfigError")

	u.Apply(cluster.ConfigMap("late", "here"))
	u.AwaitPod("app", "is ready", cluster.IsReady)
}

// The suite's own image has both an ENTRYPOINT and a CMD.
func TestCommandReplacesTheImagesEntrypointAndArguments(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{Name: "app", Command: "[specimen, echo, only this]", Spec: "restartPolicy: Never"}.Manifest())
	u.AwaitPod("app", "has ended", cluster.HasEnded)
	if printed := u.Kubectl("logs", "app"); printed != "only this" {
		t.Errorf("the command printed %q", printed)
	}
}

func TestAContainerOverItsMemoryLimitIsKilled(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{
		Name: "hog", Command: `[specimen, hog, "256"]`,
		Container: "resources: {limits: {memory: 32Mi}}", Spec: "restartPolicy: Never",
	}.Manifest())
	u.AwaitPod("hog", "has ended", cluster.HasEnded)
	u.Expect(u.Kubectl("describe", "pod", "hog"), "Reason: OOMKilled", "Exit Code: 137")
}

func TestAFailingLivenessProbeRestartsTheContainer(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "app", Container: `
startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 180}
livenessProbe: {httpGet: {path: /check/alive, port: 8080}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 2}`})
	before := u.Pod("app")

	// The container may be stopped before this exec has ended.
	u.TryExec("app", "get", "http://localhost:8080/fail/alive", "1")
	if after := u.AwaitPod("app", "has recovered", cluster.HasRecovered); after.Status.PodIP != before.Status.PodIP {
		t.Errorf("the restart moved the pod from %s to %s", before.Status.PodIP, after.Status.PodIP)
	}
	u.AwaitEvents("Unhealthy: Liveness probe failed: HTTP probe failed with statuscode: 503", "failed liveness probe, will be restarted")
	u.Expect(u.Kubectl("logs", "app", "--previous"), "got SIGTERM")
}

func TestAnExecProbeDecidesReadiness(t *testing.T) {
	u := newUser(t)
	u.Apply(cluster.Pod{Name: "app", Container: "readinessProbe: {exec: {command: [specimen, cat, /ready]}, periodSeconds: 1, timeoutSeconds: 30}"}.Manifest())
	u.AwaitEvents("Unhealthy: Readiness probe failed")
	if pod := u.AwaitPod("app", "runs", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }); cluster.IsReady(pod) {
		t.Error("the pod is ready although its probe fails")
	}

	u.Exec("app", "write", "/ready", "yes")
	u.AwaitPod("app", "is ready", cluster.IsReady)
}

func TestAPodThatIgnoresSIGTERMIsKilledAfterItsGrace(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "app", Command: "[specimen, serve, -stubborn]", Spec: "terminationGracePeriodSeconds: 5"})
	logs := u.Start("logs", "-f", "app")
	logs.Await("serving as app")

	u.Kubectl("delete", "pod", "app")
	logs.Await("got SIGTERM")
	u.Expect(u.Try("get", "pod", "app").Stderr, "NotFound")
}
