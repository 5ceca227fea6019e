package long

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"wherry.dev/wherry/e2e/cluster"
)

func TestThePodsOfAStoppedNodeMove(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 2) + "\n      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]")
	if !slices.ContainsFunc(u.Pods("web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "node-2" }) {
		t.Fatal("no pod is on node-2")
	}
	docker(t, "compose", "stop", "node-2-agent")
	defer docker(t, "compose", "start", "node-2-agent")

	u.Until("both replicas are ready on node-1", func() error {
		moved := slices.DeleteFunc(u.Pods("web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "node-1" || !cluster.IsReady(&pod) })
		return cluster.Unless(len(moved) == 2, "it has %v", cluster.Names(moved))
	})
	u.Expect(u.Kubectl("get", "node", "node-2"), "NotReady")
	u.AwaitEvents("NodeNotReady: ", "TaintManagerEviction: ")

	docker(t, "compose", "start", "node-2-agent")
	u.AwaitReplicas("web", 2)
	u.AwaitOutput("get node node-2", "node-2 Ready")
}

// waiting is a Deployment whose pods wait for a ConfigMap, so that a hundred of them cost little.
func waiting(name string, replicas int) string {
	return cluster.Deployment(name, replicas) + "\n          volumeMounts: [{name: settings, mountPath: /settings}]\n      volumes: [{name: settings, configMap: {name: absent}}]"
}

func TestKillingAServiceInAScaleUpCreatesNoPodTwice(t *testing.T) {
	for _, service := range []string{"controller", "scheduler"} {
		t.Run(service, func(t *testing.T) {
			const replicas = 100
			u := newUser(t)
			// The quota keeps part of the scale-up back, however late the kill comes.
			u.Deploy(waiting("web", 0), "{apiVersion: v1, kind: ResourceQuota, metadata: {name: part}, spec: {hard: {pods: 60}}}")
			container := docker(t, "compose", "ps", "--quiet", service)
			changes, err := u.CoreV1().Pods(u.Namespace).Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(cluster.Patience.Seconds()))})
			u.Check(err)
			defer changes.Stop()

			created, bound := map[types.UID]bool{}, map[types.UID]bool{}
			follow := func(until func() bool) {
				for !until() {
					change := <-changes.ResultChan()
					pod, ok := change.Object.(*corev1.Pod)
					if !ok || change.Type == watch.Deleted {
						t.Fatalf("after %d pods, %d of them bound, the watch gave %v", len(created), len(bound), change)
					}
					if created[pod.UID] = true; pod.Spec.NodeName != "" {
						bound[pod.UID] = true
					}
				}
			}
			_, err = u.AppsV1().Deployments(u.Namespace).Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec": {"replicas": 100}}`), metav1.PatchOptions{})
			u.Check(err)
			follow(func() bool { return len(bound) > 0 || service == "controller" && len(created) > 0 })
			docker(t, "kill", container)
			defer docker(t, "start", container)
			u.Kubectl("delete", "quota", "part")
			if service == "scheduler" {
				follow(func() bool { return len(created) == replicas })
			}
			if placed := slices.DeleteFunc(u.Pods("web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }); len(placed) > 60 {
				t.Fatalf("%d pods have a node while the %s is dead, so the kill left it no work", len(placed), service)
			}
			docker(t, "start", container)
			follow(func() bool { return len(bound) == replicas })

			u.AwaitOutput("get deployment web", "web 0/100 100")
			// A pod of another Deployment shows that both services are at work again, and ends the watch.
			u.Apply(waiting("last", 1))
			follow(func() bool { return len(bound) == replicas+1 })
			if len(created) != replicas+1 || len(u.Pods("web")) != replicas || len(u.Pods("last")) != 1 {
				t.Errorf("%d pods were created, and %d are left", len(created)-1, len(u.Pods("web")))
			}
		})
	}
}
