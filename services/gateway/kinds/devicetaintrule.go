package kinds

import (
	"cmp"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/devicespec"
	"wherry.dev/wherry/services/internal/check"
)

// DeviceTaintRule taints the devices that it selects.
var DeviceTaintRule = define(Kind{
	GroupVersionKind: resourcev1.SchemeGroupVersion.WithKind("DeviceTaintRule"),
	Plural:           "devicetaintrules",
	StatusAlone:      true,
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		text("Key", "The taint's key."),
		text("Value", "Its value."),
		text("Effect", "What it does to claims that do not tolerate it."),
		text("TimeAdded", "The time since it was added."),
		ageColumn,
	},
}, rules[resourcev1.DeviceTaintRule]{
	list:     &resourcev1.DeviceTaintRuleList{},
	defaults: func(r *resourcev1.DeviceTaintRule) { r.Spec.Taint.TimeAdded = cmp.Or(r.Spec.Taint.TimeAdded, now()) },
	prepare: func(r, old *resourcev1.DeviceTaintRule) {
		r.Status = ptr.Deref(old, resourcev1.DeviceTaintRule{}).Status
		if taint := &r.Spec.Taint; old != nil && taint.Effect != old.Spec.Taint.Effect && taint.TimeAdded.Equal(old.Spec.Taint.TimeAdded) {
			taint.TimeAdded = now()
		}
	},
	validate: devicespec.ValidateTaintRule,
	parts: map[string]part[resourcev1.DeviceTaintRule]{
		"status": {func(r, old *resourcev1.DeviceTaintRule) { r.Spec = old.Spec }, func(at check.Field, r, _ *resourcev1.DeviceTaintRule) {
			at.Child("status", "conditions").AtMost(len(r.Status.Conditions), resourcev1.DeviceTaintRuleStatusMaxConditions)
			at.Child("status", "conditions").Conditions(r.Status.Conditions)
		}},
	},
	changed: func(r, old *resourcev1.DeviceTaintRule) bool { return check.Differ(r.Spec, old.Spec) },
	cells: func(r *resourcev1.DeviceTaintRule) []any {
		taint := r.Spec.Taint
		return []any{r.Name, taint.Key, taint.Value, string(taint.Effect), since(ptr.Deref(taint.TimeAdded, metav1.Time{}).Time), age(r)}
	},
})
