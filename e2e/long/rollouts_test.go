package long

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

const nextTemplate = `"template": {"spec": {"containers": [{"name": "app", "args": ["serve", "-greeting=new-"]}]}}`

// awaitRevisions waits until the ReplicaSets are exactly these, each as "REVISION:REPLICAS".
func awaitRevisions(t *testing.T, u *cluster.User, want ...string) {
	t.Helper()
	u.Until("the ReplicaSets have their sizes", func() error {
		sets, err := u.AppsV1().ReplicaSets(u.Namespace).List(t.Context(), metav1.ListOptions{})
		u.Check(err)
		var got []string
		for _, set := range sets.Items {
			got = append(got, fmt.Sprintf("%s:%d", set.Annotations["deployment.kubernetes.io/revision"], *set.Spec.Replicas))
		}
		slices.Sort(got)
		return cluster.Unless(slices.Equal(got, want), "want %v, got %v", want, got)
	})
}

func TestRecreateStartsNoPodUntilTheOldOneHasStopped(t *testing.T) {
	u := newParallelUser(t)
	manifest := cluster.Deployment("web", 1, "-stubborn") + "\n      terminationGracePeriodSeconds: 150\n  strategy: {type: Recreate}"
	u.Deploy(manifest)
	old := u.Pods("web")[0].Name
	u.Kubectl("patch", "deployment", "web", "-p", `{"spec": {`+nextTemplate+`}}`)
	u.AwaitOutput("logs "+old, "got SIGTERM")
	awaitField(u, "deployment/web", "{.status.terminatingReplicas}", "1")
	awaitRevisions(t, u, "1:0")

	u.Kubectl("delete", "pod", old, "--now")
	u.Expect(u.Exec(u.AwaitReplicas("web", 1)[0].Name, "get", "http://localhost:8080", "1"), "new-")
}

func TestAPausedDeploymentScalesAndThenRollsRestartsAndForgets(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 1) + "\n  revisionHistoryLimit: 1")
	u.Kubectl("rollout", "pause", "deployment/web")
	u.Kubectl("patch", "deployment", "web", "-p", `{"spec": {"replicas": 2, `+nextTemplate+`}}`)
	u.AwaitReplicas("web", 2)
	awaitField(u, "deployment/web", reasonOf("Progressing"), "DeploymentPaused")
	awaitRevisions(t, u, "1:2")

	u.Kubectl("rollout", "resume", "deployment/web")
	u.Kubectl("rollout", "status", "deployment/web")
	awaitRevisions(t, u, "1:0", "2:2")
	u.Kubectl("rollout", "restart", "deployment/web")
	u.Kubectl("rollout", "status", "deployment/web")
	awaitRevisions(t, u, "2:0", "3:2")
	u.Expect(u.Kubectl("rollout", "history", "deployment/web"), "CHANGE-CAUSE 2 <none> 3 <none>")
}

func TestARolloutThatMinReadySecondsHoldsScalesInProportion(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 2) + "\n  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}")
	u.Kubectl("patch", "deployment", "web", "-p", `{"spec": {"minReadySeconds": 3600, "progressDeadlineSeconds": 7200, `+nextTemplate+`}}`)
	awaitField(u, "deployment/web", "{.status.readyReplicas} {.status.availableReplicas}", "4 2")
	u.Kubectl("scale", "deployment", "web", "--replicas=4")
	awaitRevisions(t, u, "1:3", "2:3")
	mergePatch(u, "deployment/web", `{"spec": {"minReadySeconds": 1}}`)
	awaitRevisions(t, u, "1:0", "2:4")
}

func TestAReplicaSetsNameThatIsTakenIsAvoided(t *testing.T) {
	u := newParallelUser(t)
	u.Deploy(cluster.Deployment("web", 0))
	u.Kubectl("delete", "deployment", "web", "--cascade=orphan")
	u.Kubectl("label", "replicasets", "--all", "--overwrite", "app=other")
	u.Deploy(cluster.Deployment("web", 1))
	awaitField(u, "deployment/web", "{.status.collisionCount}", "1")
	awaitRevisions(t, u, "1:0", "1:1")
}

func TestRefusedPodsAreAConditionAndOneEventUntilTheyAreAdmitted(t *testing.T) {
	u := newParallelUser(t)
	u.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}", cluster.Deployment("web", 1))
	awaitField(u, "deployment/web", reasonOf("ReplicaFailure"), "FailedCreate")
	u.Until("one Event counts up", func() error {
		events, err := u.CoreV1().Events(u.Namespace).List(t.Context(), metav1.ListOptions{})
		u.Check(err)
		quota := slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return !strings.Contains(e.Message, "exceeded quota") })
		return cluster.Unless(len(quota) == 1 && quota[0].Count > 2, "the Events are %v", quota)
	})
	u.Kubectl("delete", "quota", "none")
	u.AwaitReplicas("web", 1)
	awaitField(u, "deployment/web", reasonOf("ReplicaFailure"), "")
}

func TestAReplicaSetAdoptsDeletesTheCheapestAndReleases(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "web"})
	u.Deploy(cluster.Workload("ReplicaSet", "web", "replicas: 2"))
	u.AwaitReplicas("web", 2)
	awaitField(u, "pod/web", "{.metadata.ownerReferences[*].kind}", "ReplicaSet")

	// Without a cost the younger pod would go.
	u.Kubectl("annotate", "pod", "web", corev1.PodDeletionCost+"=-1")
	u.Kubectl("scale", "replicaset", "web", "--replicas=1")
	kept := u.AwaitReplicas("web", 1)[0].Name
	if kept == "web" {
		t.Fatal("the cheapest pod was kept")
	}

	u.Kubectl("label", "pod", kept, "--overwrite", "app=patient")
	awaitField(u, "pod/"+kept, "{.metadata.ownerReferences}", "")
	u.AwaitReplicas("web", 1)
	u.AwaitReplicas("patient", 1)
}

func TestAnOrderedStatefulSetWaitsAndAParallelOneDoesNot(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Workload("StatefulSet", "ordered", "replicas: 2", "minReadySeconds: 3600"),
		cluster.Workload("StatefulSet", "parallel", "replicas: 2", "minReadySeconds: 3600", "podManagementPolicy: Parallel"))
	awaitField(u, "statefulsets", "{.items[*].status.readyReplicas}", "1 2")
	if names := cluster.Names(u.Pods("ordered")); !slices.Equal(names, []string{"ordered-0"}) {
		t.Errorf("before its first pod is available, the ordered set has %v", names)
	}
	mergePatch(u, "statefulset/ordered", `{"spec": {"minReadySeconds": 1}}`)
	u.AwaitReplicas("ordered", 2)
}
