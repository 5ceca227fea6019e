package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	// gracePeriod is how long a node may be silent. Its agent renews a Lease every ten seconds.
	gracePeriod = 50 * time.Second
	// outage is the gap between renewals of the controller's own Lease that shows that the
	// control plane was away.
	outage = reconcile.LongLease
)

var ownLease = cache.Leases.Ref(metav1.NamespaceSystem, reconcile.ControllerLease)

// Heartbeats returns the controller that marks a silent node, and its pods, as not ready.
func Heartbeats() reconcile.Controller {
	m := newMonitor()
	return reconcile.Controller{Name: "node-heartbeats", Observe: m.observe, Keys: m.keys, Plan: m.plan}
}

// monitor tells the time by the controller's own Lease. That clock stands still whenever a node
// could not have been heard (the gateway or Postgres is down, the laptop sleeps), and it need not
// agree with any node's.
type monitor struct {
	clock time.Time
	// resumed is when the last outage ended.
	resumed time.Time
	// heard is what the clock showed at each node's last sign of life.
	heard map[string]time.Time
}

func newMonitor() *monitor { return &monitor{heard: map[string]time.Time{}} }

func (m *monitor) observe(c cache.Change) {
	if before, after, ok := cache.Nodes.Sides(c); ok {
		if after == nil {
			delete(m.heard, c.Name)
		} else if before == nil || before.UID != after.UID || posted(before, after) {
			m.heard[c.Name] = m.clock
		}
	}
	before, after, _ := cache.Leases.Sides(c)
	if after == nil || after.Spec.RenewTime == nil || before != nil && before.Spec.RenewTime.Equal(after.Spec.RenewTime) {
		return
	}
	if c.Ref == ownLease {
		m.tick(after.Spec.RenewTime.Time)
	} else if _, known := m.heard[c.Name]; known && c.Namespace == corev1.NamespaceNodeLease {
		m.heard[c.Name] = m.clock
	}
}

// posted reports whether a change to a node is its agent's report.
func posted(before, after *corev1.Node) bool {
	old, ready := conditionOf(before, corev1.NodeReady), conditionOf(after, corev1.NodeReady)
	return ready != nil && ready.Status != corev1.ConditionUnknown &&
		(old == nil || old.Status != ready.Status || !old.LastHeartbeatTime.Equal(&ready.LastHeartbeatTime))
}

func (m *monitor) tick(now time.Time) {
	if now.Sub(m.clock).Abs() > outage {
		m.resumed = now
		for name := range m.heard {
			m.heard[name] = now
		}
	}
	m.clock = now
}

func (m *monitor) silent(node string) bool {
	heard, known := m.heard[node]
	return known && m.clock.Sub(heard) >= gracePeriod
}

func (m *monitor) keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Ref == ownLease {
		for name := range m.heard {
			if m.silent(name) && unnoticed(s, name) {
				keys = append(keys, cache.Nodes.Ref("", name))
			}
		}
	}
	return keys
}

// unnoticed reports whether a silent node, or one of its pods, still passes for alive.
func unnoticed(s *cache.State, name string) bool {
	node, _ := cache.Nodes.Get(s, "", name)
	return statusOf(node, corev1.NodeReady) != corev1.ConditionUnknown || slices.ContainsFunc(podsOn.Lookup(s, name), pods.Ready)
}

func (m *monitor) plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	node, ok := cache.Nodes.Get(s, "", key.Name)
	if !ok || !m.silent(key.Name) {
		return plan
	}
	if statusOf(node, corev1.NodeReady) != corev1.ConditionUnknown {
		plan.Do(client.UpdateStatus(unknown(node, now)), source.Normal(node, "NodeNotReady", "Node %s status is now: NodeNotReady", node.Name))
	}
	for _, pod := range podsOn.Lookup(s, node.Name) {
		if pods.Ready(pod) {
			plan.Do(client.UpdateStatus(notReady(pod, now)), source.Warning(pod, "NodeNotReady", "Node is not ready"))
		}
	}
	return plan
}

func unknown(node *corev1.Node, now time.Time) *corev1.Node {
	node = node.DeepCopy()
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		reason, message := "NodeStatusUnknown", "The node's agent has stopped reporting."
		if conditionOf(node, kind) == nil {
			reason, message = "NodeStatusNeverUpdated", "The node's agent has never reported this."
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, LastHeartbeatTime: node.CreationTimestamp})
		}
		c := conditionOf(node, kind)
		c.Status, c.Reason, c.Message, c.LastTransitionTime = corev1.ConditionUnknown, reason, message, metav1.NewTime(now)
	}
	return node
}

func notReady(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady {
			c.Status, c.LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(now)
			c.Reason, c.Message = "NodeNotReady", "The agent of the pod's node has stopped reporting."
		}
	}
	return pod
}
