package kinds

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// PriorityClass gives a name to a priority of pods.
var PriorityClass = define(Kind{
	GroupVersionKind: schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"),
	Plural:           "priorityclasses",
	ShortNames:       []string{"pc"},
	Columns: columns{
		nameColumn,
		integer("Value", "The priority."),
		boolean("Global-Default", "Whether pods that name no class get this one."),
		ageColumn,
		text("PreemptionPolicy", "Whether its pods displace those of a lower priority."),
	},
}, rules[schedulingv1.PriorityClass]{
	list: &schedulingv1.PriorityClassList{},
	defaults: func(c *schedulingv1.PriorityClass) {
		c.PreemptionPolicy = cmp.Or(c.PreemptionPolicy, new(corev1.PreemptLowerPriority))
	},
	validate: validatePriorityClass,
	changed:  func(_, _ *schedulingv1.PriorityClass) bool { return false },
	cells: func(c *schedulingv1.PriorityClass) []any {
		return []any{c.Name, int64(c.Value), c.GlobalDefault, age(c), string(ptr.Deref(c.PreemptionPolicy, ""))}
	},
})

// SystemPriorities are the only classes whose names may begin with "system-".
var SystemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

const maxPriority = 1_000_000_000

func validatePriorityClass(at check.Field, c, old *schedulingv1.PriorityClass) {
	if old != nil {
		at.Forbid("cannot change", map[string]bool{"value": c.Value != old.Value})
		at.Child("preemptionPolicy").Immutable(c.PreemptionPolicy, old.PreemptionPolicy)
		return
	}
	check.RequiredOneOf(at.Child("preemptionPolicy"), c.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	if strings.HasPrefix(c.Name, "system-") {
		if value, known := SystemPriorities[c.Name]; !known || value != c.Value || c.GlobalDefault {
			at.Child("metadata", "name").Forbidden("names that begin with system- are reserved")
		}
	} else if c.Value > maxPriority {
		at.Child("value").Forbidden(fmt.Sprintf("priorities above %d are reserved", maxPriority))
	}
}
