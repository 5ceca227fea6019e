package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"wherry.dev/wherry/services/internal/check"
)

// Role is a set of permissions within a namespace.
var Role = define(Kind{
	GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("Role"),
	Plural:           "roles",
	Namespaced:       true,
	CreateOnUpdate:   true,
	Columns:          createdColumns,
}, rules[rbacv1.Role]{
	list: &rbacv1.RoleList{},
	name: nameIsPathSegment,
	validate: func(at check.Field, r, _ *rbacv1.Role) {
		validatePermissions(at.Child("rules"), r.Rules)
		for i, rule := range r.Rules {
			if len(rule.NonResourceURLs) > 0 {
				at.Child("rules").Index(i).Child("nonResourceURLs").Invalid(rule.NonResourceURLs, "can only be in a ClusterRole")
			}
		}
	},
	cells: func(r *rbacv1.Role) []any { return createdCells(r) },
})

func validatePermissions(at check.Field, permissions []rbacv1.PolicyRule) {
	for i, rule := range permissions {
		at := at.Index(i)
		at.Child("verbs").NotEmpty(len(rule.Verbs))
		if len(rule.NonResourceURLs) == 0 {
			at.Child("apiGroups").NotEmpty(len(rule.APIGroups))
			at.Child("resources").NotEmpty(len(rule.Resources))
		} else if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
			at.Child("nonResourceURLs").Invalid(rule.NonResourceURLs, "cannot share a rule with resources")
		}
	}
}
