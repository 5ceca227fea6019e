package node

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func addNode(w *plantest.World, name string) *corev1.Node {
	return post(w, plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}), corev1.ConditionTrue)
}

// post is an agent's report of its node.
func post(w *plantest.World, node *corev1.Node, ready corev1.ConditionStatus) *corev1.Node {
	return plantest.Edit(w, node, func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: metav1.NewTime(w.Now)}}
	})
}

func renew(w *plantest.World, ref cache.Ref, at time.Time) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	if stored := plantest.Current(w, lease); stored != nil {
		lease = stored.DeepCopy()
	}
	lease.Spec.RenewTime = new(metav1.NewMicroTime(at))
	plantest.Put(w, lease)
}

// live lets seconds pass in which the controller renews its Lease, and so do the named nodes,
// whose clocks are a day behind.
func live(w *plantest.World, seconds int, nodes ...string) {
	for range seconds {
		w.Pass(time.Second)
		renew(w, ownLease, w.Now)
		for _, name := range nodes {
			renew(w, cache.Leases.Ref(corev1.NamespaceNodeLease, name), w.Now.Add(-24*time.Hour))
		}
	}
	w.Settle()
}

func expectNode(t *testing.T, w *plantest.World, node *corev1.Node, want ...string) {
	t.Helper()
	w.Settle()
	node = plantest.Current(w, node)
	got := []string{string(statusOf(node, corev1.NodeReady))}
	for _, taint := range node.Spec.Taints {
		got = append(got, taint.ToString())
	}
	plantest.Expect(t, node.Name, got, want...)
}

func TestASilentNodeAndItsPodsStopBeingReady(t *testing.T) {
	w := plantest.New(t, Heartbeats(), Taints)
	one, two := addNode(w, "node-1"), addNode(w, "node-2")
	pod := w.Run(plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta("web")}), true)
	live(w, 5, "node-1", "node-2")
	live(w, 49, "node-2")
	expectNode(t, w, one, "True")
	live(w, 1, "node-2")
	expectNode(t, w, one, "Unknown", "node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute")
	expectNode(t, w, two, "True")
	if pods.Ready(plantest.Current(w, pod)) {
		t.Error("its pod is still ready")
	}
	live(w, 10, "node-2")
	plantest.Expect(t, "the Events", w.Events(), "NodeNotReady: Node node-1 status is now: NodeNotReady", "NodeNotReady: Node is not ready")

	post(w, one, corev1.ConditionTrue)
	live(w, 5)
	expectNode(t, w, one, "True")
}

func TestAnOutageOfTheControlPlaneIsNotHeldAgainstANode(t *testing.T) {
	w := plantest.New(t, Heartbeats())
	node := addNode(w, "node-1")
	live(w, 5, "node-1")
	w.Pass(time.Hour)
	live(w, 50)
	expectNode(t, w, node, "True")
	live(w, 1)
	expectNode(t, w, node, "Unknown")
}

func TestTaintsFollowTheNodeAndLeaveAUsersAlone(t *testing.T) {
	w := plantest.New(t, Taints)
	node := plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Spec: corev1.NodeSpec{
		Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
	}})
	expectNode(t, w, node, "", "gpu:NoSchedule", "node.kubernetes.io/not-ready:NoSchedule")
	post(w, node, corev1.ConditionFalse)
	expectNode(t, w, node, "False", "gpu:NoSchedule", "node.kubernetes.io/not-ready:NoSchedule", "node.kubernetes.io/not-ready:NoExecute")
	post(w, node, corev1.ConditionTrue)
	plantest.Edit(w, node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	expectNode(t, w, node, "True", "gpu:NoSchedule", "node.kubernetes.io/unschedulable:NoSchedule")
}

func TestNoTwoNodesShareARange(t *testing.T) {
	plantest.Seeds(t, 30, func(t *testing.T, chance *rand.Rand) {
		w := plantest.New(t, PodRanges, Taints)
		w.Chance = chance
		for range 60 {
			switch name := fmt.Sprint("node-", chance.IntN(8)); {
			case chance.IntN(3) > 0:
				w.Move()
			case missing(w.State, name):
				addNode(w, name)
			default:
				w.Remove(cache.Nodes.Ref("", name))
			}
		}
		w.Settle()
		taken := map[netip.Prefix]bool{}
		for _, node := range cache.Nodes.All(w.State) {
			prefix, err := netip.ParsePrefix(node.Spec.PodCIDR)
			if err != nil || taken[prefix] || prefix.Bits() != network.NodeBits || !network.Pods.Contains(prefix.Addr()) {
				t.Fatalf("%s has %q, and others have %v", node.Name, node.Spec.PodCIDR, taken)
			}
			taken[prefix] = true
		}
	})
}

func TestANodeWaitsForARangeToComeFree(t *testing.T) {
	w := plantest.New(t, PodRanges)
	greedy := plantest.Edit(w, addNode(w, "greedy"), func(node *corev1.Node) { node.Spec.PodCIDR = network.Pods.String() })
	late := addNode(w, "late")
	w.Move()
	w.Move()
	plantest.Expect(t, "the Events", w.Events(),
		"CIDRNotAvailable: Every range of 10.244.0.0/16 is in use, so this node can run no pods. Delete a node to free one.")
	w.Remove(cache.RefOf(greedy))
	if w.Settle(); plantest.Current(w, late).Spec.PodCIDR != "10.244.0.0/24" {
		t.Errorf("the node has %v", plantest.Current(w, late).Spec)
	}
}

func TestPodsOfAMissingNodeAreDeleted(t *testing.T) {
	w := plantest.New(t, StrandedPods)
	on := func(node string) *corev1.Pod {
		return plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta("on-" + node), Spec: corev1.PodSpec{NodeName: node}})
	}
	early, stranded, pending := on("late"), on("never"), on("")
	w.Settle()
	w.Pass(registrationGrace - time.Second)
	node := addNode(w, "late")
	if w.Pass(time.Second); plantest.Current(w, early) == nil || plantest.Current(w, pending) == nil || plantest.Current(w, stranded) != nil {
		t.Fatalf("the pods are %v", cache.Pods.All(w.State))
	}
	w.Remove(cache.RefOf(node))
	if w.Settle(); plantest.Current(w, early) != nil {
		t.Error("a deleted node's pod is still there")
	}
}
