package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/check"
)

// ClusterRole is a set of permissions that can be granted in any namespace, or in all.
var ClusterRole = define(Kind{
	GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("ClusterRole"),
	Plural:           "clusterroles",
	CreateOnUpdate:   true,
	Columns:          createdColumns,
}, rules[rbacv1.ClusterRole]{
	list: &rbacv1.ClusterRoleList{},
	name: nameIsPathSegment,
	validate: func(at check.Field, r, _ *rbacv1.ClusterRole) {
		validatePermissions(at.Child("rules"), r.Rules)
		if r.AggregationRule == nil {
			return
		}
		at = at.Child("aggregationRule", "clusterRoleSelectors")
		at.NotEmpty(len(r.AggregationRule.ClusterRoleSelectors))
		for i, selector := range r.AggregationRule.ClusterRoleSelectors {
			at.Index(i).Selector(&selector)
			if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
				at.Index(i).Invalid(selector, "is not a valid label selector")
			}
		}
	},
	cells: func(r *rbacv1.ClusterRole) []any { return createdCells(r) },
})
