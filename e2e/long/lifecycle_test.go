package long

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

const (
	scratch = "volumes: [{name: work, emptyDir: {}}]\n"
	atWork  = "volumeMounts: [{name: work, mountPath: /work}]"
)

func TestInitContainersRunInTurnAndASidecarOutlastsTheApplication(t *testing.T) {
	u := newShellUser(t)
	pod := finishPod(u, "app", scratch+`
initContainers:
  - {name: first, $BUSYBOX, `+atWork+`, restartPolicy: OnFailure, command: [sh, -c, 'echo first >>/work/story; test -e /work/tried || ! touch /work/tried']}
  - {name: sidecar, $BUSYBOX, `+atWork+`, restartPolicy: Always,
     command: [sh, -c, 'trap "cat /work/story; exit" TERM; sleep 1; echo sidecar >>/work/story; sleep 9999 & wait'],
     startupProbe: {exec: {command: [grep, sidecar, /work/story]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 180}}
  - {name: second, $BUSYBOX, `+atWork+`, command: [sh, -c, 'echo second >>/work/story']}
containers: [{name: app, $BUSYBOX, `+atWork+`, command: [sh, -c, 'echo app >>/work/story']}]`)
	expectEqual(t, "the phase", pod.Status.Phase, corev1.PodSucceeded)
	expectEqual(t, "the restarts of the first", cluster.StatusOf(pod, "first").RestartCount, 1)
	u.Expect(u.Kubectl("logs", "app", "-c", "sidecar"), "first first sidecar second app")

	failed := finishPod(u, "failed", "initContainers: [{name: init, $BUSYBOX, command: ['false']}]\ncontainers: [{name: app, $IDLE}]")
	expectEqual(t, "the phase", failed.Status.Phase, corev1.PodFailed)
	expectEqual(t, "Initialized", cluster.ConditionOf(failed, corev1.PodInitialized).Message, "containers with incomplete status: [init]")
	u.Expect(u.Kubectl("get", "pod", "failed"), "Init:Error")
}

// Each handler passes while the specimen's check of the same name does. TCP has no way to fail.
var handlers = map[string]string{
	"exec": "exec: {command: [specimen, get, 'http://localhost:8080/check/$(CHECK)', '1']}",
	"http": "httpGet: {path: /check/probe, port: web}",
	"grpc": "grpc: {port: 8080, service: probe}",
	"tcp":  "tcpSocket: {port: web}",
}

func TestEachKindOfProbeWorksByEachHandler(t *testing.T) {
	t.Parallel()
	for name, handler := range handlers {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			probe := "{" + handler + ", periodSeconds: 1, timeoutSeconds: 30, failureThreshold: "
			with := func(pod, port, probes string) string {
				return podOf(pod, "containers: [{name: app, $SPECIMEN, command: [specimen, serve], env: [{name: CHECK, value: probe}], "+
					"ports: [{name: web, containerPort: "+port+"}], "+probes+"}]")
			}
			patient := "startupProbe: " + probe + "180}, "
			u.Apply(with("ready", "8080", patient+"readinessProbe: "+probe+"1}"), with("alive", "8080", patient+"livenessProbe: "+probe+"1}"),
				podOf("mute", "containers: [{name: app, $SPECIMEN, command: [specimen, serve, -warm-up=1h], ports: [{name: web, containerPort: 8080}], startupProbe: "+probe+"1}}]"))
			u.AwaitPod("ready", "is ready", cluster.IsReady)
			u.AwaitPod("alive", "is ready", cluster.IsReady)
			u.AwaitEvents("Unhealthy: Startup probe failed", "failed startup probe, will be restarted")
			expectEqual(t, "whether the mute container has started", *cluster.App(u.Pod("mute")).Started, false)
			if name == "tcp" {
				u.Apply(with("closed", "81", "readinessProbe: "+probe+"1}, livenessProbe: "+probe+"3}"))
				u.AwaitEvents("Readiness probe failed: dial tcp", "Liveness probe failed: dial tcp", "failed liveness probe")
				return
			}
			u.Exec("ready", "get", "http://localhost:8080/fail/probe", "1")
			u.TryExec("alive", "get", "http://localhost:8080/fail/probe", "1")
			u.AwaitPod("ready", "is not ready", func(pod *corev1.Pod) bool { return !cluster.IsReady(pod) })
			u.Exec("ready", "get", "http://localhost:8080/pass/probe", "1")
			expectEqual(t, "the restarts", cluster.App(u.AwaitPod("ready", "is ready again", cluster.IsReady)).RestartCount, 0)
			u.AwaitPod("alive", "has recovered", cluster.HasRecovered)
		})
	}
}

func TestHungProbesAndHooksDelayNoOtherPod(t *testing.T) {
	u := newShellUser(t)
	const here = "nodeName: node-1\nterminationGracePeriodSeconds: 1\n"
	u.Apply(podOf("probes", here+`containers:
  - {name: http, $SPECIMEN, command: [specimen, serve], readinessProbe: {httpGet: {path: /hang, port: 8080}, timeoutSeconds: 9999}}
  - {name: exec, $IDLE, readinessProbe: {exec: {command: [sh, -c, 'touch /probed; sleep 9999']}, timeoutSeconds: 9999}}
  - {name: brief, $IDLE, readinessProbe: {exec: {command: [sleep, '9999']}, periodSeconds: 1}}`),
		podOf("hook", here+"containers: [{name: app, $IDLE, lifecycle: {postStart: {exec: {command: [sh, -c, 'echo hooked >/proc/1/fd/1; sleep 9999']}}}}]"))
	u.AwaitOutput("exec probes -c exec -- stat /probed", "Size: 0")
	u.AwaitEvents("Readiness probe failed: command timed out")
	awaitLog(u, "hook", "app", "hooked")

	runPod(u, "other", here+"containers: [{name: app, $IDLE, readinessProbe: {exec: {command: ['true']}, timeoutSeconds: 30}}]")
	u.Kubectl("delete", "pod", "other")
	expectEqual(t, "whether a hung pod is ready", cluster.IsReady(u.Pod("probes")) || cluster.IsReady(u.Pod("hook")), false)
}

func TestAReadinessGateHoldsAPodBack(t *testing.T) {
	u := newShellUser(t)
	u.Apply(podOf("app", "readinessGates: [{conditionType: example.com/open}]\ncontainers: [{name: app, $IDLE}]"))
	u.AwaitPod("app", "waits at its gate", func(pod *corev1.Pod) bool {
		return cluster.ConditionOf(pod, corev1.PodReady).Reason == "ReadinessGatesNotReady"
	})
	u.Kubectl("patch", "pod", "app", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`)
	u.AwaitPod("app", "is ready", cluster.IsReady)
}

func TestHooksRunAfterTheStartAndBeforeTheSignal(t *testing.T) {
	u := newShellUser(t)
	witness := runPod(u, "witness", "containers: [{name: app, $SPECIMEN, command: [specimen, serve], readinessProbe: {tcpSocket: {port: 8080}}}]").Status.PodIP
	tell := func(line string) string { return "wget -qO- http://" + witness + ":8080/log/" + line }
	runPod(u, "app", `containers:
  - {name: exec, $BUSYBOX, command: [sh, -c, 'trap "`+tell("signalled")+`; exit" TERM; touch /up; sleep 9999 & wait'], lifecycle: {
      postStart: {exec: {command: [sh, -c, 'until test -e /up; do sleep 0.1; done; `+tell("exec-started")+`']}},
      preStop: {exec: {command: [sh, -c, '`+tell("exec-stopping")+`']}}}}
  - {name: http, $IDLE, lifecycle: {postStart: {httpGet: {host: `+witness+`, port: 8080, path: /log/http-started}}, preStop: {sleep: {seconds: 1}}}}`)
	u.Kubectl("delete", "pod", "app")
	awaitLog(u, "witness", "app", "exec-started http-started exec-stopping signalled")

	u.Apply(podOf("broken", "containers: [{name: app, $IDLE, lifecycle: {postStart: {exec: {command: [sh, -c, 'echo no schema; exit 1']}}}}]"))
	u.AwaitEvents("FailedPostStartHook: PostStartHook failed: no schema")
}

func TestAPodEndsAtItsDeadline(t *testing.T) {
	u := newShellUser(t)
	runPod(u, "app", "containers: [{name: app, $IDLE}]")
	u.Kubectl("patch", "pod", "app", "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
	status := u.AwaitPod("app", "has ended", cluster.HasEnded).Status
	expectEqual(t, "the outcome", string(status.Phase)+" "+status.Reason, "Failed DeadlineExceeded")
	expectEqual(t, "the observed generation", status.ObservedGeneration, 2)
}

func TestTerminationMessages(t *testing.T) {
	u := newShellUser(t)
	const fallBack = "terminationMessagePolicy: FallbackToLogsOnError"
	pod := finishPod(u, "app", `containers:
  - {name: file, $BUSYBOX, `+fallBack+`, command: [sh, -c, 'echo log; printf file >/dev/termination-log; exit 1']}
  - {name: moved, $BUSYBOX, terminationMessagePath: /dev/words, securityContext: {runAsUser: 1000}, command: [sh, -c, 'printf moved >/dev/words']}
  - {name: log, $BUSYBOX, `+fallBack+`, command: [sh, -c, 'printf log; exit 1']}
  - {name: fine, $BUSYBOX, `+fallBack+`, command: [echo, log]}
  - {name: link, $BUSYBOX, command: [sh, -c, 'ln -sf /etc/hosts /dev/termination-log']}`)
	for name, want := range map[string]string{"file": "file", "moved": "moved", "log": "log", "fine": "", "link": ""} {
		expectEqual(t, "the message of "+name, cluster.StatusOf(pod, name).State.Terminated.Message, want)
	}
}

func TestBackOffGrowsAndANewImageResetsIt(t *testing.T) {
	u := newShellUser(t)
	u.Apply(podOf("app", "containers: [{name: app, $BUSYBOX, command: [sh, -c, 'printf why >/dev/termination-log; exit 3']}]"))
	waits := func(duration string, restarts int32) *corev1.ContainerStateTerminated {
		return cluster.App(u.AwaitPod("app", "backs off for "+duration, func(pod *corev1.Pod) bool {
			app := cluster.App(pod)
			return app.State.Waiting != nil && cluster.Has(app.State.Waiting.Message, "back-off "+duration) == nil && app.RestartCount == restarts
		})).LastTerminationState.Terminated
	}
	first, second := waits("10s", 1), waits("20s", 2)
	if second.ExitCode != 3 || second.Reason != "Error" || second.Message != "why" || second.StartedAt.Sub(first.FinishedAt.Time) < 10*time.Second {
		t.Errorf("the last states are %s and %s", first, second)
	}
	u.Kubectl("set", "image", "pod/app", "app=busybox:latest")
	waits("10s", 3)
}

func TestClassesOfServiceReachTheKernel(t *testing.T) {
	u := newShellUser(t)
	for name, c := range map[string][3]string{
		"best-effort": {"{}", "BestEffort", "1000"},
		"burstable":   {"{requests: {cpu: 10m}}", "Burstable", "999"},
		"guaranteed":  {"{limits: {cpu: 50m, memory: 32Mi}}", "Guaranteed", "0"},
	} {
		pod := finishPod(u, name, "containers: [{name: app, $BUSYBOX, command: [cat, /proc/self/oom_score_adj], resources: "+c[0]+"}]")
		expectEqual(t, name, string(pod.Status.QOSClass)+" "+u.Kubectl("logs", name), c[1]+" "+c[2])
	}
}

func TestRestartRules(t *testing.T) {
	u := newShellUser(t)
	rule := func(action string) string {
		return "restartPolicy: Never, restartPolicyRules: [{action: " + action + ", exitCodes: {operator: In, values: [42]}}]"
	}
	pod := finishPod(u, "app", scratch+`
initContainers: [{name: init, $BUSYBOX, `+atWork+`, command: [sh, -c, 'hostname -i >>/work/rounds']}]
containers:
  - {name: bystander, $BUSYBOX, `+atWork+`, command: [sh, -c, 'test $(wc -l </work/rounds) = 2 || sleep 9999']}
  - {name: all, $BUSYBOX, `+atWork+`, `+rule("RestartAllContainers")+`, command: [sh, -c, 'cat /work/rounds; test $(wc -l </work/rounds) = 2 || exit 42']}`)
	u.Expect(u.Kubectl("logs", "app", "-c", "all"), pod.Status.PodIP+" "+pod.Status.PodIP)
	expectEqual(t, "the phase", pod.Status.Phase, corev1.PodSucceeded)
	for _, name := range []string{"init", "bystander", "all"} {
		expectEqual(t, "the restarts of "+name, cluster.StatusOf(pod, name).RestartCount, 1)
	}

	one := finishPod(u, "one", scratch+"containers: [{name: app, $BUSYBOX, "+atWork+", "+rule("Restart")+", command: [sh, -c, 'mkdir /work/tried && exit 42']}]")
	expectEqual(t, "the restarts and the exit code", [2]int32{cluster.App(one).RestartCount, cluster.App(one).State.Terminated.ExitCode}, [2]int32{1, 1})
}
