package kinds

import (
	"cmp"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/devicespec"
	"wherry.dev/wherry/services/internal/check"
)

// ResourceSlice lists some of the devices that a driver offers.
var ResourceSlice = define(Kind{
	GroupVersionKind: resourcev1.SchemeGroupVersion.WithKind("ResourceSlice"),
	Plural:           "resourceslices",
	ReturnDeleted:    true,
	Columns: columns{
		nameColumn,
		text("Node", "The node that has the devices."),
		text("Driver", "Their driver."),
		text("Pool", "The pool that they belong to."),
		ageColumn,
	},
}, rules[resourcev1.ResourceSlice]{
	list: &resourcev1.ResourceSliceList{},
	defaults: func(s *resourcev1.ResourceSlice) {
		for _, device := range s.Spec.Devices {
			for i, taint := range device.Taints {
				device.Taints[i].TimeAdded = cmp.Or(taint.TimeAdded, now())
			}
		}
	},
	prepare:  devicespec.PrepareSlice,
	validate: devicespec.ValidateSlice,
	changed:  func(s, old *resourcev1.ResourceSlice) bool { return check.Differ(s.Spec, old.Spec) },
	fields: func(s *resourcev1.ResourceSlice) fields.Set {
		return fields.Set{"spec.nodeName": ptr.Deref(s.Spec.NodeName, ""), "spec.driver": s.Spec.Driver, "spec.pool.name": s.Spec.Pool.Name}
	},
	cells: func(s *resourcev1.ResourceSlice) []any {
		return []any{s.Name, ptr.Deref(s.Spec.NodeName, ""), s.Spec.Driver, s.Spec.Pool.Name, age(s)}
	},
})
