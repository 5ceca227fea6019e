package safe

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestADeploymentBecomesAReplicaSetAndPodsOnBothNodes(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 2))

	deployment, err := u.AppsV1().Deployments(u.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	u.Check(err)
	sets, err := u.AppsV1().ReplicaSets(u.Namespace).List(t.Context(), metav1.ListOptions{})
	u.Check(err)
	if len(sets.Items) != 1 || !metav1.IsControlledBy(&sets.Items[0], deployment) {
		t.Fatalf("want one ReplicaSet that the Deployment controls, got %s", sets)
	}
	set := &sets.Items[0]
	var nodes []string
	for _, pod := range u.Pods("web") {
		if !metav1.IsControlledBy(&pod, set) || set.Name != "web-"+pod.Labels["pod-template-hash"] {
			t.Errorf("pod %s does not belong to %s: %s", pod.Name, set.Name, &pod.ObjectMeta)
		}
		nodes = append(nodes, pod.Spec.NodeName)
	}
	if slices.Sort(nodes); !slices.Equal(nodes, cluster.Nodes) {
		t.Errorf("want a pod on each node, got them on %v", nodes)
	}
	u.AwaitEvents("ScalingReplicaSet: Scaled up replica set "+set.Name+" from 0 to 2", "SuccessfulCreate: Created pod: "+set.Name,
		"Scheduled: Successfully assigned "+u.Namespace+"/"+set.Name, "Pulled: ", "Started: ")
}

func TestADeletedPodIsReplaced(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1))
	deleted := u.Pods("web")[0].Name

	u.Kubectl("delete", "pod", deleted)
	if replacement := u.AwaitReplicas("web", 1)[0].Name; replacement == deleted {
		t.Errorf("pod %s is still there", deleted)
	}
}

func TestScalingUpAndDown(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1))

	u.Kubectl("scale", "deployment", "web", "--replicas=3")
	three := cluster.Names(u.AwaitReplicas("web", 3))
	u.Kubectl("scale", "deployment", "web", "--replicas=1")
	if kept := u.AwaitReplicas("web", 1)[0].Name; !slices.Contains(three, kept) {
		t.Errorf("scaling down made the new pod %s, and kept none of %v", kept, three)
	}
}

func TestARollingUpdateLosesNoRequest(t *testing.T) {
	u := newUser(t)
	port := u.FreePort()
	u.Run(cluster.Pod{Name: "client"})
	u.Deploy(cluster.Deployment("web", 3, "-greeting=old-"), cluster.LoadBalancer("web", port))
	fromPod := u.Start("exec", "-i", "client", "--", "specimen", "load", "http://web:"+strconv.Itoa(port))
	fromPod.Await("old-")
	fromHost := u.KeepVisiting(port)

	u.Apply(cluster.Deployment("web", 3, "-greeting=new-"))
	u.Kubectl("rollout", "status", "deployment/web")
	// The old pods are gone only when nothing but the new three is left.
	u.AwaitReplicas("web", 3)
	fromPod.Await("new-")

	u.Expect(fromPod.Finish(), "served, 0 lost")
	u.Check(fromHost())
	if page, err := u.Visit(port); !strings.HasPrefix(page, "new-") {
		t.Errorf("want the new version, got %q: %v", page, err)
	}
}
