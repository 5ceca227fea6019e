package long

import (
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAClaimInUseIsProtectedAndARetainedVolumeIsReleased(t *testing.T) {
	u := newParallelUser(t)
	defer u.Try("delete", "persistentvolume", u.Namespace, "--wait=false")
	u.Apply("{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE}, spec: {storageClassName: $NAMESPACE, persistentVolumeReclaimPolicy: Retain, "+
		"capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp, type: Directory}}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
	u.Run(cluster.Pod{Name: "app", Spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"})

	u.Kubectl("delete", "pvc", "data", "--wait=false")
	// By the time that another pod runs, the controller has seen the deletion.
	u.Deploy(cluster.Deployment("later", 1))
	u.Expect(u.Kubectl("get", "pvc", "data"), "Terminating")
	u.Kubectl("delete", "pod", "app")
	awaitField(u, "persistentvolume/"+u.Namespace, "{.status.phase}", "Released")
	u.Expect(u.Try("get", "pvc", "data").Stderr, "NotFound")
}

func TestAnAutoscalerOfVersion1FollowsCPU(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 1) + "\n          resources: {requests: {cpu: 1m}}")
	// Its probes alone cost an idle pod more than a hundredth of so small a request.
	u.Apply("{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web}, " +
		"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 2, targetCPUUtilizationPercentage: 1}}")
	awaitField(u, "horizontalpodautoscalers.v1.autoscaling/web", "{.status.currentReplicas}", "2")
	u.AwaitEvents("SuccessfulRescale: New size: 2", "cpu resource utilization")
}
