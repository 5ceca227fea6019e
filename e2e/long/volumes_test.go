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

const (
	claimSpec  = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
	mountsData = "volumeMounts: [{name: data, mountPath: /data}]"
	hasClaim   = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
)

func claim(more string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {" + claimSpec + ", " + more + "}}"
}

// staticVolume stores a PersistentVolume and a claim for it, in a class that is named for the namespace.
func staticVolume(t *testing.T, u *cluster.User, source string) {
	u.Apply(claim("storageClassName: $NAMESPACE"), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE},
  spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, `+source+"}}")
	t.Cleanup(func() { u.Kubectl("delete", "pv", u.Namespace, "--wait=false") })
}

func dockerVolumeOf(u *cluster.User, claim string) string {
	return project + "_" + u.Kubectl("get", "pvc", claim, "-o", "jsonpath={.spec.volumeName}")
}

func awaitRemoval(t *testing.T, u *cluster.User, volume string) {
	t.Helper()
	u.Until("the Docker volume is removed", func() error {
		return cluster.Unless(docker(t, "volume", "ls", "--quiet", "--filter", "name="+volume) == "", "%s is there", volume)
	})
}

func awaitReason(u *cluster.User, pod, reason, message string) {
	u.AwaitPod(pod, "waits with "+message, func(pod *corev1.Pod) bool {
		waiting := cluster.App(pod).State.Waiting
		return waiting != nil && waiting.Reason == reason && strings.Contains(waiting.Message, message)
	})
}

func TestAStatefulSetKeepsItsData(t *testing.T) {
	u := newUser(t)
	set := `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {` + claimSpec + `}}]
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: $IMAGE, imagePullPolicy: IfNotPresent, command: [specimen, serve], ` + mountsData + `}]`
	u.Deploy(set)
	pods := []string{"db-0", "db-1"}
	for _, pod := range pods {
		u.Exec(pod, "write", "/data/note", "of "+pod)
	}
	expectData := func() {
		t.Helper()
		u.AwaitReplicas("db", len(pods))
		for _, pod := range pods {
			u.Expect(u.Exec(pod, "cat", "/data/note"), "of "+pod)
		}
	}
	u.Kubectl("delete", "pods", "--all")
	expectData()

	cluster.Run(t, command(t, "make", "down"))
	docker(t, "compose", "up", "--detach", "--wait")
	expectData()

	volumes := []string{dockerVolumeOf(u, "data-db-0"), dockerVolumeOf(u, "data-db-1")}
	docker(t, "volume", "inspect", volumes[0], volumes[1])
	u.Kubectl("delete", "statefulset", "db")
	for _, volume := range volumes {
		awaitRemoval(t, u, volume)
	}
}

func TestAnEphemeralVolumeGoesWithItsPod(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "app", Container: mountsData, Spec: "volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {" + claimSpec + "}}}}]"})
	u.Exec("app", "write", "/data/note", "brief")
	volume := dockerVolumeOf(u, "app-data")
	u.Expect(cluster.Try(t, command(t, "docker", "volume", "rm", volume)).Stderr, "in use")
	u.Kubectl("delete", "pod", "app", "--cascade=foreground")
	awaitRemoval(t, u, volume)
}

func TestALostDockerVolumeIsReportedAndNotReplaced(t *testing.T) {
	u := newParallelUser(t)
	pod := cluster.Pod{Name: "app", Container: mountsData, Spec: hasClaim}
	u.Apply(claim(""))
	u.Run(pod)
	u.Kubectl("delete", "pod", "app")
	volume := dockerVolumeOf(u, "data")
	docker(t, "volume", "rm", volume)
	u.Apply(pod.Manifest())
	awaitReason(u, "app", "ContainerCreating", "the Docker volume "+volume+" does not exist")

	u.Kubectl("annotate", "pv", strings.TrimPrefix(volume, project+"_"), "wherry.dev/create-on="+cluster.Nodes[0])
	u.AwaitPod("app", "is ready", cluster.IsReady)
}

func TestAPodWaitsForItsClaimAndGetsALocalVolumeWithItsGroup(t *testing.T) {
	u, dir := newParallelUser(t), t.TempDir()
	u.Check(os.WriteFile(filepath.Join(dir, "note"), []byte("from the host"), 0o600))
	u.Apply(cluster.Pod{Name: "app", Container: mountsData, Spec: hasClaim + "\nnodeName: node-1\nsecurityContext: {runAsUser: 4321, fsGroup: 4322}"}.Manifest())
	awaitReason(u, "app", "ContainerCreating", `persistentvolumeclaim "data" not found`)
	u.Apply(claim("storageClassName: $NAMESPACE"))
	u.AwaitEvents("FailedMount", "PVC is not bound")

	staticVolume(t, u, "local: {path: "+dir+"}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}")
	u.AwaitPod("app", "is ready", cluster.IsReady)
	u.Expect(u.Exec("app", "cat", "/data/note"), "from the host")
	u.Exec("app", "write", "/data/answer", "from the pod")
}

func TestAVolumeThatCannotBeMountedSaysSo(t *testing.T) {
	u := newParallelUser(t)
	staticVolume(t, u, "csi: {driver: disks.example.com, volumeHandle: $NAMESPACE}")
	u.Apply(cluster.Pod{Name: "app", Container: mountsData, Spec: hasClaim}.Manifest())
	awaitReason(u, "app", "CreateContainerConfigError", "cannot mount the CSI driver disks.example.com")
	u.Until("the volume has an attachment", func() error {
		return cluster.Has(u.Kubectl("get", "volumeattachments"), "disks.example.com "+u.Namespace+" "+u.Pod("app").Spec.NodeName)
	})
}

func TestHostPaths(t *testing.T) {
	u, dir := newParallelUser(t), t.TempDir()
	u.Apply(cluster.Pod{
		Name:      "app",
		Container: "volumeMounts: [{name: made, mountPath: /made}, {name: file, mountPath: /file}, {name: late, mountPath: /late}]",
		Spec: fmt.Sprintf(`volumes:
  - {name: made, hostPath: {path: %s/made, type: DirectoryOrCreate}}
  - {name: file, hostPath: {path: %[1]s/file, type: FileOrCreate}}
  - {name: late, hostPath: {path: %[1]s/late, type: Directory}}`, dir),
	}.Manifest())
	awaitReason(u, "app", "ContainerCreating", "hostPath type check failed: "+dir+"/late is not a directory")
	u.Check(os.Mkdir(filepath.Join(dir, "late"), 0o755))
	u.AwaitPod("app", "is ready", cluster.IsReady)
	for _, name := range []string{"file", "late/note"} {
		u.Exec("app", "write", "/"+name, "from the pod")
		text, err := os.ReadFile(filepath.Join(dir, name))
		u.Check(err)
		u.Expect(string(text), "from the pod")
	}
	_, err := os.Stat(filepath.Join(dir, "made"))
	u.Check(err)
}
