package long

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestModesItemsAndSubPathsOfWrittenVolumes(t *testing.T) {
	u := newShellUser(t)
	u.Apply(cluster.ConfigMap("settings", "blue"), loginSecret)
	runPod(u, "app", `volumes:
  - {name: settings, configMap: {name: settings}}
  - {name: login, secret: {secretName: login, defaultMode: 0440, items: [{key: user, path: deep/user}, {key: password, path: password, mode: 0400}]}}
  - {name: later, configMap: {name: later, optional: true}}
  - {name: self, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}, {path: cpu, resourceFieldRef: {containerName: app, resource: requests.cpu, divisor: 1m}}]}}
  - {name: all, projected: {sources: [{configMap: {name: settings}}, {secret: {name: login}}, {serviceAccountToken: {path: token}}]}}
containers:
  - {name: app, $IDLE, resources: {requests: {cpu: 10m}}, volumeMounts: [
      {name: settings, mountPath: /settings}, {name: login, mountPath: /settings/login}, {name: later, mountPath: /later},
      {name: self, mountPath: /self}, {name: all, mountPath: /all}, {name: settings, mountPath: /etc/colour, subPath: key},
      {name: login, mountPath: /deep, subPath: deep}]}`)
	u.Expect(u.Shell("app", "app", "cd /settings; stat -Lc '%n %a' key login/deep/user login/password; ls /all /later; head /self/cpu /etc/colour /deep/user"),
		"key 644 login/deep/user 440 login/password 400", "/all: key password token user /later: ==>", "cpu <== 10", "colour <== blue", "user <== ada")

	u.Apply(cluster.ConfigMap("settings", "green"), cluster.ConfigMap("later", "here"))
	u.Kubectl("label", "pod", "app", "tier=web")
	u.AwaitOutput("exec app -- cat /settings/key /all/key /later/key /etc/colour /self/labels", `greengreenhereblueapp="app" tier="web"`)
	u.Kubectl("delete", "configmap", "later")
	u.AwaitOutput("exec app -- cat /later/key", "No such file")
}

func TestAConfigMapsFilesChangeTogether(t *testing.T) {
	u := newShellUser(t)
	version := func(n int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: pair}, data: {a: '%d', b: '%[1]d'}}", n)
	}
	u.Apply(version(0))
	// Whichever file is read second is never the older, and none is ever missing or empty.
	runPod(u, "app", `restartPolicy: Never
volumes: [{name: work, configMap: {name: pair}}]
containers: [{name: app, $BUSYBOX, `+atWork+`, command: [sh, -c, 'cd /work; c=0; until [ $c = 20 ]; do
  read a <a; read b <b; read c <a; [ "$a" -le "$b" -a "$b" -le "$c" ] || exit 1; done']}]`)
	for n := range 20 {
		u.Apply(version(n + 1))
	}
	expectEqual(t, "the phase", u.AwaitPod("app", "has ended", cluster.HasEnded).Status.Phase, corev1.PodSucceeded)
}

func TestEmptyDirsAndSecretsAreWhereTheyShouldBe(t *testing.T) {
	u := newShellUser(t)
	u.Apply(loginSecret)
	const mounts = "volumeMounts: [{name: disk, mountPath: /disk}, {name: memory, mountPath: /memory}, {name: small, mountPath: /small}, " +
		"{name: small, mountPath: /part, subPath: part}, {name: login, mountPath: /login}]"
	runPod(u, "app", `volumes:
  - {name: disk, emptyDir: {}}
  - {name: memory, emptyDir: {medium: Memory}}
  - {name: small, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
  - {name: login, secret: {secretName: login}}
initContainers: [{name: init, $BUSYBOX, `+mounts+`, command: [touch, /disk/a, /memory/b, /part/c]}]
containers: [{name: app, $IDLE, `+mounts+`, securityContext: {runAsUser: 1000}}]`)
	u.Expect(u.Shell("app", "app", `ls /disk/a /memory/b /small/part/c; stat -c '%n %a' /disk /memory /small /part
		stat -fc '%n %T' /memory /small /login/ /var/run/secrets/kubernetes.io/serviceaccount/token
		stat -fc %T /disk | grep -v tmpfs; dd if=/dev/zero of=/small/big bs=1M count=2 2>&1 || :`),
		"/disk 777 /memory 777 /small 777 /part 777", "/memory tmpfs /small tmpfs /login/ tmpfs", "token tmpfs", "No space left on device")
	pod := u.Pod("app")
	onDisk := func(script string) string {
		return docker(t, "run", "--rm", "--network=none", "--volume", project+"_"+pod.Spec.NodeName+"-pods:/d:ro", "--volume", project+"_"+pod.Spec.NodeName+"-memory:/m:ro",
			"busybox", "sh", "-c", strings.ReplaceAll(script, "UID", string(pod.UID)))
	}
	expectEqual(t, "where the password is", onDisk("grep -rl hunter2 /d/pods/UID /m/pods/UID | cut -c2 | uniq"), "m")

	awaitGone := func(paths string) {
		u.Until("the pod's files are gone", func() error {
			left := onDisk("ls -d " + paths + " 2>/dev/null || :")
			return cluster.Unless(left == "", "%s is left", left)
		})
	}
	u.Kubectl("patch", "pod", "app", "-p", `{"spec": {"activeDeadlineSeconds": 1}}`)
	awaitGone("/m/pods/UID /d/pods/UID/volumes")
	u.Kubectl("delete", "pod", "app")
	awaitGone("/d/pods/UID")
}

func TestAPodWaitsForAMissingSecret(t *testing.T) {
	u := newShellUser(t)
	u.Apply(podOf("file", "volumes: [{name: work, secret: {secretName: login}}]\ncontainers: [{name: app, $IDLE, "+atWork+"}]"),
		podOf("variable", "containers: [{name: app, $IDLE, env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: user}}}]}]"))
	awaitReason(u, "file", "ContainerCreating", `secret "login" not found`)
	awaitReason(u, "variable", "CreateContainerConfigError", `secret "login" not found`)
	u.AwaitEvents(`FailedMount: MountVolume.SetUp failed for volume "work" : secret "login" not found`)
	u.Apply(loginSecret)
	u.AwaitPod("file", "is ready", cluster.IsReady)
	u.AwaitPod("variable", "is ready", cluster.IsReady)
}

func TestSubPathsOfWritableVolumes(t *testing.T) {
	u, host := newShellUser(t), t.TempDir()
	u.Check(os.WriteFile(filepath.Join(host, "file"), []byte("host"), 0o644))
	u.Apply(podOf("app", `volumes: [{name: work, emptyDir: {}}, {name: host, hostPath: {path: `+host+`}}]
initContainers: [{name: init, $BUSYBOX, `+atWork+`, command: [sh, -ec, 'cd /work; printf own >file; ln -s file inside; ln -s `+host+` outside']}]
containers:
  - {name: app, $IDLE, env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], volumeMounts: [
      {name: work, mountPath: /work}, {name: work, mountPath: /linked, subPath: inside}, {name: work, mountPath: /work/nested, subPathExpr: pods/$(POD)},
      {name: host, mountPath: /file, subPath: file, readOnly: true}, {name: host, mountPath: /folder, subPath: made}]}
  - {name: led-out, $IDLE, volumeMounts: [{name: work, mountPath: /out, subPath: outside}]}`))
	u.AwaitEvents(`failed to prepare volumeMount "work" of container "led-out"`)
	u.Expect(u.Shell("app", "app", "touch /work/nested/a /folder/b; ls /work/pods/app; cat /linked /file; touch /file 2>&1 || :"), "a ownhost", "Read-only")
	u.Kubectl("delete", "pod", "app")
	_, err := os.Stat(filepath.Join(host, "made", "b"))
	u.Check(err)
}

// One pod keeps exchanging a folder of a claim with a link, while another node starts containers on it.
func TestASubPathThatBecomesALinkNeverShowsWhatIsOutside(t *testing.T) {
	u, outside := newShellUser(t), t.TempDir()
	u.Check(os.WriteFile(filepath.Join(outside, "where"), []byte("outside"), 0o644))
	u.Apply(claim("storageClassName: standard"))
	runPod(u, "swapper", hasClaim+"\n"+cluster.On("node-1")+`
containers: [{name: app, $SPECIMEN, `+mountsData+`, command: [specimen, swap, /data/sub, `+outside+`], readinessProbe: {exec: {command: [specimen, cat, /swapping]}, timeoutSeconds: 30}}]`)
	const readers = 12
	spec := hasClaim + "\nnodeName: node-2\nrestartPolicy: Never\ncontainers:"
	for n := range readers {
		spec += fmt.Sprintf("\n  - {name: c%d, $BUSYBOX, command: [cp, /sub/where, /dev/termination-log], volumeMounts: [{name: data, mountPath: /sub, subPath: sub}]}", n)
	}
	u.Apply(podOf("reader", spec))
	// Those that find the link are refused, and would be tried again much later.
	u.AwaitPod("reader", "has tried every container", func(pod *corev1.Pod) bool {
		ran, refused := 0, 0
		for _, status := range pod.Status.ContainerStatuses {
			if end := status.State.Terminated; end != nil {
				ran++
				expectEqual(t, "what "+status.Name+" saw", end.Message, "inside")
			} else if waiting := status.State.Waiting; waiting != nil && waiting.Reason == "CreateContainerConfigError" {
				refused++
			}
		}
		return ran > 0 && ran+refused == readers
	})
}
