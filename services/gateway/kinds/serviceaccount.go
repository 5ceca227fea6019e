package kinds

import corev1 "k8s.io/api/core/v1"

// ServiceAccount is the identity that a pod runs as.
var ServiceAccount = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	Plural:           "serviceaccounts",
	Subresources:     []string{"token"},
	ShortNames:       []string{"sa"},
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, ageColumn},
}, rules[corev1.ServiceAccount]{
	list: &corev1.ServiceAccountList{},
	prepare: func(a, _ *corev1.ServiceAccount) {
		// An account can only use Secrets of its own namespace, so the name is all that counts.
		for i, secret := range a.Secrets {
			a.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
		}
	},
	cells: func(a *corev1.ServiceAccount) []any { return []any{a.Name, age(a)} },
})
