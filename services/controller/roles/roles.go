// Package roles fills a ClusterRole that has an aggregationRule with the rules of those it selects.
package roles

import (
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Aggregation is the controller.
var Aggregation = reconcile.Controller{Name: "clusterrole-aggregation", Keys: keys, Plan: plan}

var aggregating = cache.NewIndex(cache.ClusterRoles, func(role *rbacv1.ClusterRole) []string {
	if role.AggregationRule == nil {
		return nil
	}
	return []string{""}
})

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Resource == cache.ClusterRoles.Resource {
		for _, role := range aggregating.Lookup(s, "") {
			keys = append(keys, cache.RefOf(role))
		}
	}
	return keys
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	role, ok := cache.ClusterRoles.Get(s, "", key.Name)
	if !ok || role.AggregationRule == nil {
		return plan
	}
	var rules []rbacv1.PolicyRule
	for _, rule := range gather(s, role, map[string]bool{}) {
		if !slices.ContainsFunc(rules, func(earlier rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(earlier, rule) }) {
			rules = append(rules, rule)
		}
	}
	if !equality.Semantic.DeepEqual(rules, role.Rules) {
		next := role.DeepCopy()
		next.Rules = rules
		plan.Do(client.Update(next))
	}
	return plan
}

// gather reads only the roles that aggregate nothing, so two that select each other cannot keep a
// withdrawn rule alive between them.
func gather(s *cache.State, role *rbacv1.ClusterRole, seen map[string]bool) (rules []rbacv1.PolicyRule) {
	if seen[role.Name] = true; role.AggregationRule == nil {
		return role.Rules
	}
	for _, selector := range role.AggregationRule.ClusterRoleSelectors {
		for _, selected := range cache.ClusterRoles.Matching(s, "", ownership.Selector(&selector)) {
			if !seen[selected.Name] {
				rules = append(rules, gather(s, selected, seen)...)
			}
		}
	}
	return rules
}
