package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/devicespec"
	"wherry.dev/wherry/services/internal/check"
)

// ResourceClaim asks for devices.
var ResourceClaim = define(Kind{
	GroupVersionKind: resourcev1.SchemeGroupVersion.WithKind("ResourceClaim"),
	Plural:           "resourceclaims",
	StatusAlone:      true,
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, text("State", "Whether the claim has devices, and users."), ageColumn},
}, rules[resourcev1.ResourceClaim]{
	list: &resourcev1.ResourceClaimList{},
	defaults: func(c *resourcev1.ResourceClaim) {
		devicespec.DefaultClaim(&c.Spec)
		devicespec.DefaultStatus(&c.Status)
	},
	prepare: func(c, old *resourcev1.ResourceClaim) {
		devicespec.DropGated(&c.Spec)
		c.Status = ptr.Deref(old, resourcev1.ResourceClaim{}).Status
	},
	validate: func(at check.Field, c, old *resourcev1.ResourceClaim) {
		if old == nil {
			devicespec.ValidateClaim(at.Child("spec"), &c.Spec)
		} else {
			at.Child("spec").Immutable(c.Spec, old.Spec)
		}
	},
	parts: map[string]part[resourcev1.ResourceClaim]{"status": {devicespec.PrepareStatus, devicespec.ValidateStatus}},
	cells: func(c *resourcev1.ResourceClaim) []any {
		var states []string
		if c.DeletionTimestamp != nil {
			states = append(states, "deleted")
		}
		if c.Status.Allocation != nil {
			states = append(states, "allocated")
		}
		if len(c.Status.ReservedFor) > 0 {
			states = append(states, "reserved")
		}
		return []any{c.Name, joined(states, "pending"), age(c)}
	},
})
