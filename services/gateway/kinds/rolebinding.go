package kinds

import (
	"cmp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// RoleBinding grants a role within a namespace.
var RoleBinding = define(Kind{
	GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
	Plural:           "rolebindings",
	Namespaced:       true,
	CreateOnUpdate:   true,
	Columns:          grantColumns,
}, rules[rbacv1.RoleBinding]{
	list:     &rbacv1.RoleBindingList{},
	name:     nameIsPathSegment,
	defaults: func(b *rbacv1.RoleBinding) { defaultGrant(&b.RoleRef, b.Subjects) },
	validate: func(at check.Field, b, old *rbacv1.RoleBinding) {
		validateGrant(at, b.RoleRef, b.Subjects)
		check.OneOf(at.Child("roleRef", "kind"), &b.RoleRef.Kind, "Role", "ClusterRole")
		if old != nil {
			at.Child("roleRef").Immutable(b.RoleRef, old.RoleRef)
		}
	},
	cells: func(b *rbacv1.RoleBinding) []any { return grantCells(b, b.RoleRef, b.Subjects) },
})

// The rest of this file is shared with ClusterRoleBinding.

var grantColumns = columns{
	nameColumn,
	text("Role", "The role that is granted."),
	ageColumn,
	wide(text("Users", "The users who get it.")),
	wide(text("Groups", "The groups that get it.")),
	wide(text("ServiceAccounts", "The service accounts that get it.")),
}

func grantCells(binding metav1.Object, role rbacv1.RoleRef, subjects []rbacv1.Subject) []any {
	names := func(kind string) string {
		var names []string
		for _, subject := range subjects {
			if subject.Kind == kind && kind == rbacv1.ServiceAccountKind {
				names = append(names, subject.Namespace+"/"+subject.Name)
			} else if subject.Kind == kind {
				names = append(names, subject.Name)
			}
		}
		return strings.Join(names, ", ")
	}
	return []any{
		binding.GetName(), role.Kind + "/" + role.Name, age(binding),
		names(rbacv1.UserKind), names(rbacv1.GroupKind), names(rbacv1.ServiceAccountKind),
	}
}

func defaultGrant(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	role.APIGroup = cmp.Or(role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			subjects[i].APIGroup = cmp.Or(subject.APIGroup, rbacv1.GroupName)
		}
	}
}

func validateGrant(at check.Field, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
	check.OneOf(at.Child("roleRef", "apiGroup"), &role.APIGroup, rbacv1.GroupName)
	at.Child("roleRef", "name").Needs(role.Name, content.IsPathSegmentName)
	for i, subject := range subjects {
		at := at.Child("subjects").Index(i)
		at.Child("name").Present(subject.Name)
		check.OneOf(at.Child("kind"), &subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			at.Child("name").Optional(subject.Name, validation.IsDNS1123Subdomain)
			check.OneOf(at.Child("apiGroup"), &subject.APIGroup, "")
		case rbacv1.UserKind, rbacv1.GroupKind:
			check.OneOf(at.Child("apiGroup"), &subject.APIGroup, rbacv1.GroupName)
		}
	}
}
