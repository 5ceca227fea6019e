package host

import (
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestADrainRespectsABudget(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	defer u.Try("uncordon", "node-1", "node-2")
	u.Kubectl("cordon", "node-2")
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port),
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}")
	u.AwaitOutput("get pdb web", "web N/A 1 1")
	stopVisiting := u.KeepVisiting(port)

	// The first pod's replacement has nowhere to go, so the second must stay.
	drain := u.Start("drain", "node-1", "--pod-selector=app=web")
	drain.Await("would violate the pod's disruption budget")
	u.Kubectl("uncordon", "node-2")
	u.Expect(drain.Finish(), "node/node-1 drained")
	for _, pod := range u.AwaitReplicas("web", 2) {
		if pod.Spec.NodeName != "node-2" {
			t.Errorf("pod %s is on %s", pod.Name, pod.Spec.NodeName)
		}
	}
	u.Check(stopVisiting())
}

func TestANoExecuteTaintEvictsAJobsPodWithoutFailingTheJob(t *testing.T) {
	u := newUser(t)
	job := cluster.Job("work", "serve, -stubborn", "backoffLimit: 0", "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}")
	u.Apply(strings.Replace(job, "restartPolicy: Never", "restartPolicy: Never, terminationGracePeriodSeconds: 1", 1))
	pod := u.AwaitReplicas("work", 1)[0]
	u.Kubectl("taint", "node", pod.Spec.NodeName, "repairs=yes:NoExecute")
	defer u.Try("taint", "node", pod.Spec.NodeName, "repairs-")

	u.AwaitEvents("TaintManagerEviction: Marking for deletion Pod " + u.Namespace + "/" + pod.Name)
	if moved := u.AwaitReplicas("work", 1)[0]; moved.Spec.NodeName == pod.Spec.NodeName {
		t.Errorf("pod %s is on the tainted node", moved.Name)
	}
	u.Expect(u.Kubectl("get", "job", "work"), "work Running 0/1")
}
