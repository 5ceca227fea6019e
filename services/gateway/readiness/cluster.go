package readiness

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Cluster is what has to be there before a cluster is usable.
type Cluster struct {
	Nodes []string
	// Started is the revision at which this gateway began. A Lease from before proves nothing.
	Started int64
	// Connected reports whether a node's agent takes calls for logs and exec.
	Connected func(node string) bool
}

// AwaitUsable waits until a cluster would run a pod on any of its nodes. If ctx ends first, it
// returns what is missing.
func (m *Monitor) AwaitUsable(ctx context.Context, cluster Cluster) ([]Problem, error) {
	return m.until(ctx, m.proxied(func(ctx context.Context) (problems []Problem, err error) {
		for _, lease := range []string{reconcile.ControllerLease, reconcile.SchedulerLease} {
			leading, err := m.Leading(ctx, lease, cluster.Started)
			if err != nil {
				return nil, err
			}
			if !leading {
				problems = append(problems, Problem{Object: kinds.Lease.Ref(lease), Reason: "NoLeader", Message: "nobody holds it"})
			}
		}
		for _, name := range cluster.Nodes {
			node, err := replica.Find[*corev1.Node](ctx, m.replica, kinds.Node, "", name)
			switch {
			case err != nil:
				return nil, err
			case node == nil || !cluster.Connected(name) || !m.reached(pki.Agent(name), 1):
				problems = append(problems, Problem{Object: kinds.Node.Ref(name), Reason: "NoAgent", Message: "its agent has not reported"})
			case !nodeReady(node):
				problems = append(problems, Problem{Object: kinds.Node.Ref(name), Reason: "NotReady", Message: "it is not Ready"})
			}
		}
		account := Subject{kinds.ServiceAccount, metav1.NamespaceDefault, "default"}
		if object, err := m.find(ctx, account); object == nil {
			return append(problems, account.problem("NotFound", "the controller has not made it")), err
		}
		return problems, nil
	}))
}

// Leading reports whether somebody holds one of the control plane's Leases, and has renewed it
// lately and after a revision.
func (m *Monitor) Leading(ctx context.Context, name string, after int64) (bool, error) {
	stored, err := m.replica.Get(ctx, replica.Key(kinds.Lease.Resource(), metav1.NamespaceSystem, name))
	if stored == nil || stored.Revision <= after {
		return false, err
	}
	object, err := stored.Decode(kinds.Lease)
	lease, ok := object.(*coordinationv1.Lease)
	return ok && ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < reconcile.LongLease, err
}
