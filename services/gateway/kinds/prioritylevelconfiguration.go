package kinds

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/flowspec"
	"wherry.dev/wherry/services/internal/check"
)

// PriorityLevelConfiguration gives a class of requests its share of the server.
var PriorityLevelConfiguration = define(Kind{
	GroupVersionKind: flowcontrolv1.SchemeGroupVersion.WithKind("PriorityLevelConfiguration"),
	Plural:           "prioritylevelconfigurations",
	StatusAlone:      true,
	Columns: columns{
		nameColumn,
		text("Type", "Limited or Exempt."),
		text("NominalConcurrencyShares", "The level's share of the server."),
		text("Queues", "How many queues it has."),
		text("HandSize", "How many of them one flow can use."),
		text("QueueLengthLimit", "How many requests can wait in each."),
		ageColumn,
	},
}, rules[flowcontrolv1.PriorityLevelConfiguration]{
	list:     &flowcontrolv1.PriorityLevelConfigurationList{},
	defaults: flowspec.DefaultLevel,
	prepare: func(l, old *flowcontrolv1.PriorityLevelConfiguration) {
		l.Status = ptr.Deref(old, flowcontrolv1.PriorityLevelConfiguration{}).Status
	},
	validate: flowspec.ValidateLevel,
	parts: map[string]part[flowcontrolv1.PriorityLevelConfiguration]{
		"status": {func(l, old *flowcontrolv1.PriorityLevelConfiguration) { l.Spec = old.Spec }, func(at check.Field, l, _ *flowcontrolv1.PriorityLevelConfiguration) {
			seen := check.Unique[string]{}
			for i, condition := range l.Status.Conditions {
				flowspec.ValidateCondition(at, i, string(condition.Type), seen)
			}
		}},
	},
	changed: func(l, old *flowcontrolv1.PriorityLevelConfiguration) bool { return check.Differ(l.Spec, old.Spec) },
	cells: func(l *flowcontrolv1.PriorityLevelConfiguration) []any {
		var shares, queues, hand, length any = none, none, none, none
		if limited := l.Spec.Limited; limited != nil {
			shares = int64(ptr.Deref(limited.NominalConcurrencyShares, 0))
			if q := limited.LimitResponse.Queuing; q != nil {
				queues, hand, length = int64(q.Queues), int64(q.HandSize), int64(q.QueueLengthLimit)
			}
		}
		return []any{l.Name, string(l.Spec.Type), shares, queues, hand, length, age(l)}
	},
})
