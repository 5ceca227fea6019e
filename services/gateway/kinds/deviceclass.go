package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"

	"wherry.dev/wherry/services/gateway/kinds/devicespec"
	"wherry.dev/wherry/services/internal/check"
)

// DeviceClass is a category of devices that claims can ask for.
var DeviceClass = define(Kind{
	GroupVersionKind: resourcev1.SchemeGroupVersion.WithKind("DeviceClass"),
	Plural:           "deviceclasses",
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, ageColumn},
}, rules[resourcev1.DeviceClass]{
	list:     &resourcev1.DeviceClassList{},
	validate: devicespec.ValidateClass,
	changed:  func(c, old *resourcev1.DeviceClass) bool { return check.Differ(c.Spec, old.Spec) },
	cells:    func(c *resourcev1.DeviceClass) []any { return []any{c.Name, age(c)} },
})
