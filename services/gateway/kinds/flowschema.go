package kinds

import (
	"cmp"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/flowspec"
	"wherry.dev/wherry/services/internal/check"
)

// FlowSchema sorts requests into priority levels.
var FlowSchema = define(Kind{
	GroupVersionKind: flowcontrolv1.SchemeGroupVersion.WithKind("FlowSchema"),
	Plural:           "flowschemas",
	StatusAlone:      true,
	Columns: columns{
		nameColumn,
		text("PriorityLevel", "The level that the requests go to."),
		text("MatchingPrecedence", "Of the schemas that match, the one with the lowest number wins."),
		text("DistinguisherMethod", "What tells one flow of requests from another."),
		ageColumn,
		text("MissingPL", "Whether the level does not exist."),
	},
}, rules[flowcontrolv1.FlowSchema]{
	list:     &flowcontrolv1.FlowSchemaList{},
	defaults: func(s *flowcontrolv1.FlowSchema) { s.Spec.MatchingPrecedence = cmp.Or(s.Spec.MatchingPrecedence, 1000) },
	prepare:  func(s, old *flowcontrolv1.FlowSchema) { s.Status = ptr.Deref(old, flowcontrolv1.FlowSchema{}).Status },
	validate: flowspec.ValidateSchema,
	parts: map[string]part[flowcontrolv1.FlowSchema]{
		"status": {func(s, old *flowcontrolv1.FlowSchema) { s.Spec = old.Spec }, func(at check.Field, s, _ *flowcontrolv1.FlowSchema) {
			seen := check.Unique[string]{}
			for i, condition := range s.Status.Conditions {
				flowspec.ValidateCondition(at, i, string(condition.Type), seen)
			}
		}},
	},
	changed: func(s, old *flowcontrolv1.FlowSchema) bool { return check.Differ(s.Spec, old.Spec) },
	cells: func(s *flowcontrolv1.FlowSchema) []any {
		method, dangling := none, "?"
		if m := s.Spec.DistinguisherMethod; m != nil {
			method = string(m.Type)
		}
		for _, condition := range s.Status.Conditions {
			if condition.Type == flowcontrolv1.FlowSchemaConditionDangling {
				dangling = string(condition.Status)
			}
		}
		return []any{s.Name, s.Spec.PriorityLevelConfiguration.Name, int64(s.Spec.MatchingPrecedence), method, age(s), dangling}
	},
})
