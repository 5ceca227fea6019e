package kinds

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Lease is a heartbeat, or a lock that its holder renews.
var Lease = define(Kind{
	GroupVersionKind: coordinationv1.SchemeGroupVersion.WithKind("Lease"),
	Plural:           "leases",
	Namespaced:       true,
	VersionRequired:  true,
	CreateOnUpdate:   true,
	Columns:          columns{nameColumn, text("Holder", "Who holds the lease."), ageColumn},
}, rules[coordinationv1.Lease]{
	list:           &coordinationv1.LeaseList{},
	bareFinalizers: true,
	prepare: func(l, _ *coordinationv1.Lease) {
		l.Spec.Strategy, l.Spec.PreferredHolder = nil, nil // Gate: CoordinatedLeaderElection.
	},
	validate: func(at check.Field, l, _ *coordinationv1.Lease) {
		check.Positive(at.Child("spec", "leaseDurationSeconds"), l.Spec.LeaseDurationSeconds)
		check.NotNegative(at.Child("spec", "leaseTransitions"), l.Spec.LeaseTransitions)
	},
	cells: func(l *coordinationv1.Lease) []any {
		return []any{l.Name, ptr.Deref(l.Spec.HolderIdentity, ""), age(l)}
	},
})
