package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"wherry.dev/wherry/services/internal/check"
)

// ClusterRoleBinding grants a role in the whole cluster.
var ClusterRoleBinding = define(Kind{
	GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	Plural:           "clusterrolebindings",
	CreateOnUpdate:   true,
	Columns:          grantColumns,
}, rules[rbacv1.ClusterRoleBinding]{
	list:     &rbacv1.ClusterRoleBindingList{},
	name:     nameIsPathSegment,
	defaults: func(b *rbacv1.ClusterRoleBinding) { defaultGrant(&b.RoleRef, b.Subjects) },
	validate: func(at check.Field, b, old *rbacv1.ClusterRoleBinding) {
		validateGrant(at, b.RoleRef, b.Subjects)
		check.OneOf(at.Child("roleRef", "kind"), &b.RoleRef.Kind, "ClusterRole")
		for i, subject := range b.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				at.Child("subjects").Index(i).Child("namespace").Present(subject.Namespace)
			}
		}
		if old != nil {
			at.Child("roleRef").Immutable(b.RoleRef, old.RoleRef)
		}
	},
	cells: func(b *rbacv1.ClusterRoleBinding) []any { return grantCells(b, b.RoleRef, b.Subjects) },
})
