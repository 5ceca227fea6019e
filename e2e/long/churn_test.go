package long

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

// shapes returns a pod of each sort that leaves something of its own on a node.
func shapes(u *cluster.User, withVolume, missing string) []func() cluster.Pod {
	fixed := func(pod cluster.Pod) func() cluster.Pod { return func() cluster.Pod { return pod } }
	mounting := func(source, more string) func() cluster.Pod {
		return fixed(cluster.Pod{Container: "volumeMounts: [{name: v, mountPath: /v" + more + "}]", Spec: "volumes: [{name: v, " + source + "}]"})
	}
	return []func() cluster.Pod{
		fixed(cluster.Pod{Container: "readinessProbe: {exec: {command: [specimen, echo]}, periodSeconds: 1}"}),
		fixed(cluster.Pod{Command: "[specimen, serve, --stubborn]"}),
		fixed(cluster.Pod{Command: `[specimen, exit, "1", crash]`}),
		fixed(cluster.Pod{Command: "[specimen, echo]", Spec: "restartPolicy: Never"}),
		fixed(cluster.Pod{Command: "[absent]"}),
		fixed(cluster.Pod{Image: missing}),
		fixed(cluster.Pod{Image: withVolume, Command: cluster.Pause}),
		fixed(cluster.Pod{Image: withVolume, Command: "[/anchor, crash]"}),
		fixed(cluster.Pod{Spec: "initContainers: [{name: first, image: $IMAGE, command: [specimen, echo]}]"}),
		fixed(cluster.Pod{Spec: "shareProcessNamespace: true\ninitContainers: [{name: side, image: " + withVolume + ", command: " + cluster.Pause + ", restartPolicy: Always}]"}),
		fixed(cluster.Pod{Image: withVolume, Command: cluster.Pause, Spec: "hostNetwork: true"}),
		mounting("emptyDir: {}", ", subPath: inner"),
		mounting("emptyDir: {medium: Memory, sizeLimit: 1Mi}", ""),
		mounting("configMap: {name: present}", ", subPath: key"),
		mounting("secret: {secretName: absent}", ""),
		mounting("ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}", ", subPath: inner"),
		func() cluster.Pod {
			return cluster.Pod{Container: fmt.Sprintf("ports: [{containerPort: 8080, hostPort: %d}]", u.FreePort())}
		},
	}
}

// settled reports whether a pod has got as far as it will.
func settled(pod *corev1.Pod) bool {
	app := cluster.App(pod)
	return cluster.IsReady(pod) || cluster.HasEnded(pod) || app.RestartCount > 0 ||
		app.State.Waiting != nil && app.State.Waiting.Message != "" && (pod.Status.PodIP != "" || strings.Contains(app.State.Waiting.Message, "absent"))
}

func TestTwoHundredPodsLeaveNothingBehind(t *testing.T) {
	u := newUser(t)
	const total, atOnce, seed = 200, 12, 1
	random := rand.New(rand.NewPCG(seed, 0))
	withVolume := u.Namespace + ":1"
	u.BuildImage(withVolume, "VOLUME /mark")
	sorts := shapes(u, withVolume, u.EmptyRegistry()+"/app:1")
	u.Apply(cluster.Service("churn"))
	u.Deploy(cluster.ConfigMap("present", "value"),
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: churn}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}")
	before := traces(t, u)

	u.Run(cluster.Pod{Name: "witness", Image: withVolume, Command: cluster.Pause,
		Container: "volumeMounts: [{name: v, mountPath: /v}]", Spec: "volumes: [{name: v, emptyDir: {medium: Memory, sizeLimit: 1Mi}}]"})
	u.Expect(strings.Join(traces(t, u).beyond(before), "\n"), "container:", "volume:", "link:", "address:", "route:", "rule:", "mount:", "file:")

	live := []string{"witness"}
	deleteOne := func() {
		i := random.IntN(len(live))
		name := live[i]
		if live = slices.Delete(live, i, i+1); random.IntN(3) > 0 {
			u.AwaitPod(name, "has settled", settled)
		}
		u.Check(u.CoreV1().Pods(u.Namespace).Delete(t.Context(), name, *metav1.NewDeleteOptions(random.Int64N(3))))
	}
	for n := range total {
		pod := sorts[random.IntN(len(sorts))]()
		pod.Name = fmt.Sprint("pod-", n)
		u.Apply(strings.Replace(pod.Manifest(), "{app: "+pod.Name+"}", "{app: churn}", 1))
		for live = append(live, pod.Name); len(live) > atOnce || len(live) > 0 && random.IntN(3) == 0; {
			deleteOne()
		}
		if n%60 == 59 {
			docker(t, "compose", "restart", "--timeout=0", cluster.Nodes[random.IntN(2)]+"-agent")
		}
	}
	for len(live) > 0 {
		deleteOne()
	}

	u.AwaitOutput("get pods", "No resources found")
	u.Until("nothing is left", func() error {
		left := traces(t, u).beyond(before)
		return cluster.Unless(len(left) == 0, "there is still:\n%s", strings.Join(left, "\n"))
	})
}
