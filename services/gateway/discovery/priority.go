package discovery

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Priority orders discovery, highest first. Where a name such as "events" is in several groups or
// versions, clients take the first.
type Priority struct{ Group, Version int32 }

// Kubernetes' numbers, among which an APIService's author places their own.
var (
	customPriority  = Priority{1000, 100}
	groupPriorities = map[string]int32{
		"": 18000, "apiregistration.k8s.io": 20001, "apps": 17800, "events.k8s.io": 17750,
		"authentication.k8s.io": 17700, "authorization.k8s.io": 17600, "autoscaling": 17500, "batch": 17400,
		"certificates.k8s.io": 17300, "networking.k8s.io": 17200, "policy": 17100, "rbac.authorization.k8s.io": 17000,
		"storage.k8s.io": 16800, "admissionregistration.k8s.io": 16700, "apiextensions.k8s.io": 16700,
		"scheduling.k8s.io": 16600, "coordination.k8s.io": 16500, "node.k8s.io": 16300, "discovery.k8s.io": 16200,
		"resource.k8s.io": 16200, "flowcontrol.apiserver.k8s.io": 16100, "storagemigration.k8s.io": 15800, "metrics.k8s.io": 100,
	}
	versionPriorities = map[string]int32{"v1": 1, "autoscaling/v2": 30, "resource.k8s.io/v1": 21, "flowcontrol.apiserver.k8s.io/v1": 21}
)

const usualVersionPriority = 15

// PriorityOf returns the priority of a version that the gateway serves itself.
func PriorityOf(gv schema.GroupVersion) Priority {
	group, builtIn := groupPriorities[gv.Group]
	if !builtIn {
		return customPriority
	}
	return Priority{group, cmp.Or(versionPriorities[gv.String()], usualVersionPriority)}
}
