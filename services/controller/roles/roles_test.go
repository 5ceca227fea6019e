package roles

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestRulesComeAndGoEvenInACycle(t *testing.T) {
	w := plantest.New(t, Aggregation)
	add := func(name, label, selects, verb string) *rbacv1.ClusterRole {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: plantest.Labels(label)}, Rules: []rbacv1.PolicyRule{{Verbs: []string{verb}}}}
		if selects != "" {
			role.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: plantest.Labels(selects)}}}
		}
		return plantest.Put(w, role)
	}
	edit := add("edit", "to=view", "to=edit", "its own")
	add("view", "to=edit", "to=view", "its own")
	reader := add("reader", "to=view", "", "get")
	add("writer", "to=edit", "", "update")
	add("writer-too", "to=edit", "", "update")
	verbs := func() (all []string) {
		w.Settle()
		for _, rule := range plantest.Current(w, edit).Rules {
			all = append(all, rule.Verbs...)
		}
		return all
	}
	plantest.Expect(t, "the verbs", verbs(), "get", "update")
	w.Remove(cache.RefOf(reader))
	plantest.Expect(t, "the verbs", verbs(), "update")
}
