package kinds

import corev1 "k8s.io/api/core/v1"

// ComponentStatus is the health of one part of the control plane, found out when it is asked for.
var ComponentStatus = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ComponentStatus"),
	Plural:           "componentstatuses",
	ShortNames:       []string{"cs"},
	Transient:        []string{"get", "list"},
	Columns: columns{
		nameColumn, text("Status", "Whether it is healthy."), text("Message", "What it answered."), text("Error", "Why it is not healthy."),
	},
}, rules[corev1.ComponentStatus]{
	list: &corev1.ComponentStatusList{},
	cells: func(s *corev1.ComponentStatus) []any {
		if len(s.Conditions) == 0 {
			return []any{s.Name, "Unknown", "", ""}
		}
		c, health := s.Conditions[0], "Unhealthy"
		if c.Status == corev1.ConditionTrue {
			health = "Healthy"
		}
		return []any{s.Name, health, c.Message, c.Error}
	},
})
