package safe

import (
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const (
	dataClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	usesData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
)

func TestAClaimsDataOutlivesItsPodAndGoesWithTheClaim(t *testing.T) {
	u := newUser(t)
	u.Deploy(dataClaim)
	u.AwaitEvents("WaitForFirstConsumer")
	u.Run(cluster.Pod{
		Name: "writer", Container: "volumeMounts: [{name: data, mountPath: /data, subPath: a/b}]",
		Spec: usesData + "\nsecurityContext: {runAsUser: 1000}\n" + cluster.On(cluster.Nodes[0]),
	})
	u.Exec("writer", "write", "/data/note", "kept")
	u.Kubectl("delete", "pod", "writer")

	u.Run(cluster.Pod{Name: "reader", Container: "volumeMounts: [{name: data, mountPath: /data, readOnly: true}]", Spec: usesData + "\n" + cluster.On(cluster.Nodes[1])})
	u.Expect(u.Exec("reader", "cat", "/data/a/b/note"), "kept")
	u.Expect(u.TryExec("reader", "write", "/data/other", "x").Stderr, "read-only file system")

	volume := u.Kubectl("get", "pvc", "data", "-o", "jsonpath={.spec.volumeName}")
	u.Kubectl("delete", "pvc", "data", "--wait=false")
	u.Expect(u.Kubectl("get", "pvc", "data"), "Terminating "+volume)
	u.Kubectl("delete", "pod", "reader")
	u.Until("the volume is reclaimed", func() error { return cluster.Has(u.Try("get", "pv", volume).Output(), "NotFound") })
}
