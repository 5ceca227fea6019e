package long

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestASecurityContextReachesTheKernel(t *testing.T) {
	u := newShellUser(t)
	u.Apply(loginSecret)
	runPod(u, "app", `securityContext:
  {runAsUser: 1000, runAsGroup: 2000, supplementalGroups: [3000], fsGroup: 4000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault},
   seLinuxOptions: {level: s0}, sysctls: [{name: kernel.shm_rmid_forced, value: '1'}, {name: net/ipv4/tcp_keepalive_time, value: '77'}]}
volumes: [{name: work, emptyDir: {}}, {name: login, secret: {secretName: login, defaultMode: 0400}}]
containers:
  - {name: tight, $IDLE, volumeMounts: [{name: work, mountPath: /work}, {name: login, mountPath: /login}],
     securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}}
  - {name: loose, $IDLE, securityContext: {runAsUser: 0, runAsNonRoot: false, seccompProfile: {type: Unconfined}}}`)
	const status = "grep -E '^(Uid|Gid|Groups|CapBnd|NoNewPrivs|Seccomp):' /proc/1/status;"
	u.Expect(u.Shell("app", "tight", status+"sysctl kernel.shm_rmid_forced net.ipv4.tcp_keepalive_time; touch /work/new; stat -Lc '%n %g %a' /work /work/new /login/user; stat -Lc 'token %u %a' /var/run/secrets/*/*/token; mkdir /new 2>&1 || :"),
		"Uid: 1000", "Gid: 2000", "3000 4000", "CapBnd: 0000000000000001", "NoNewPrivs: 1", "Seccomp: 2", "shm_rmid_forced = 1", "tcp_keepalive_time = 77",
		"/work 4000 2777", "/work/new 4000", "/login/user 4000 440", "token 0 640", "Read-only file system")
	u.Expect(u.Shell("app", "loose", status+"mkdir /new"), "Uid: 0", "NoNewPrivs: 0", "Seccomp: 0")
}

func TestStrictGroupsLeaveOutTheImages(t *testing.T) {
	u := newShellUser(t)
	image := buildOnBusybox(t, u, "RUN echo ada:x:1000:1000::/:/bin/sh >>/etc/passwd && echo staff:x:5000:ada >>/etc/group")
	for name, c := range map[string][2]string{"merge": {"", "1000 3000 5000"}, "strict": {"supplementalGroupsPolicy: Strict, runAsGroup: 1000", "1000 3000"}} {
		finishPod(u, name, "securityContext: {runAsUser: 1000, supplementalGroups: [3000], "+c[0]+"}\ncontainers: [{name: app, "+image+", command: [sh, -c, 'id -G; stat -Lc \"%u %a\" /var/run/secrets/*/*/token']}]")
		expectEqual(t, "the groups and the token's owner with "+name, u.Kubectl("logs", name), c[1]+"\n1000 600")
	}
}

func TestALocalhostSeccompProfileComesFromTheNode(t *testing.T) {
	u, dir := newShellUser(t), t.TempDir()
	name := u.Namespace + ".json"
	spec := "nodeName: node-1\nsecurityContext: {seccompProfile: {type: Localhost, localhostProfile: " + name + "}}\ncontainers: [{name: app, $BUSYBOX, command: [mkdir, /new]}]"
	u.Apply(podOf("early", spec))
	awaitReason(u, "early", "CreateContainerConfigError", "cannot load seccomp profile")
	u.Check(os.WriteFile(filepath.Join(dir, name), []byte(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}`), 0o600))
	docker(t, "compose", "cp", dir+"/.", "node-1-agent:/var/lib/wherry/seccomp")
	finishPod(u, "app", spec)
	u.Expect(u.Kubectl("logs", "app"), "Operation not permitted")
}

func TestAPodNeverRunsWithLessIsolationThanItAskedFor(t *testing.T) {
	u := newShellUser(t)
	const app = "\ncontainers: [{name: app, $IDLE}]"
	cases := map[string][3]string{
		"users":  {"hostUsers: false" + app, "CreateContainerConfigError", "hostUsers: false"},
		"root":   {"securityContext: {runAsNonRoot: true}" + app, "CreateContainerConfigError", "image will run as root"},
		"sysctl": {"securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}" + app, "CreateContainerConfigError", "the sysctl kernel.msgmax"},
		"groups": {"securityContext: {supplementalGroupsPolicy: Strict}" + app, "CreateContainerConfigError", "runAsGroup"},
	}
	guards := docker(t, "info", "--format", "{{.SecurityOptions}}")
	if !strings.Contains(guards, "apparmor") {
		cases["apparmor"] = [3]string{"securityContext: {appArmorProfile: {type: RuntimeDefault}}" + app, "CreateContainerError", "Cannot enforce AppArmor"}
	}
	if !strings.Contains(guards, "selinux") {
		cases["selinux"] = [3]string{"securityContext: {seLinuxOptions: {type: web_t}}" + app, "CreateContainerError", "Cannot enforce the SELinux type"}
	}
	if docker(t, "version", "--format", "{{.Server.APIVersion}}") < "1.44" {
		cases["read-only"] = [3]string{
			scratch + "containers: [{name: app, $IDLE, volumeMounts: [{name: work, mountPath: /work, readOnly: true, recursiveReadOnly: Enabled}]}]", "CreateContainerError", "1.44",
		}
	}
	for name, c := range cases {
		u.Apply(podOf(name, c[0]))
	}
	for name, c := range cases {
		awaitReason(u, name, c[1], c[2])
	}
}

func TestAPrivilegedPodRunsOrSaysWhyTheEngineRefuses(t *testing.T) {
	u := newShellUser(t)
	u.Apply(podOf("app", "restartPolicy: Never\ncontainers: [{name: app, $BUSYBOX, securityContext: {privileged: true}, command: [grep, Seccomp, /proc/self/status]}]"))
	pod := u.AwaitPod("app", "has ended", cluster.HasEnded)
	if end := cluster.App(pod).State.Terminated; pod.Status.Phase == corev1.PodSucceeded {
		u.Expect(u.Kubectl("logs", "app"), "Seccomp: 0")
	} else {
		u.Expect(end.Reason+" "+end.Message, "StartError", "operation not permitted")
	}
}
