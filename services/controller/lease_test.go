package main

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/reconcile"
)

func TestTheLeaseIsShortOnlyWhileAReplicaStandsBy(t *testing.T) {
	g := testbed.Start(t)
	await := func(holder string, seconds int32) (lease coordinationv1.Lease) {
		t.Helper()
		eventually(t, holder+" holds a Lease of that length", func() bool {
			answer := g.Get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/" + reconcile.ControllerLease)
			if answer.Code != 200 {
				return false
			}
			lease = testbed.Decode[coordinationv1.Lease](answer)
			return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == holder && *lease.Spec.LeaseDurationSeconds == seconds
		})
		return lease
	}
	stop := startReplica(t, g, "first")
	await("first", 15)
	startReplica(t, g, "second")
	shortened := await("first", 3)
	eventually(t, "the leader renews the short Lease", func() bool {
		return await("first", 3).Spec.RenewTime.After(shortened.Spec.RenewTime.Time)
	})
	stop()
	await("second", 15)
}
