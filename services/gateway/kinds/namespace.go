package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/internal/check"
)

// Namespace is a scope for the names of other objects.
var Namespace = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Namespace"),
	Plural:           "namespaces",
	ShortNames:       []string{"ns"},
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, text("Status", "Whether the namespace is in use or being deleted."), ageColumn},
}, rules[corev1.Namespace]{
	list: &corev1.NamespaceList{},
	name: apivalidation.ValidateNamespaceName,
	defaults: func(n *corev1.Namespace) {
		labelWithName(n)
		if n.Status.Phase == "" {
			n.Status.Phase = corev1.NamespaceActive
		}
	},
	prepare:  prepareNamespace,
	validate: validateNamespaceFinalizers,
	parts: map[string]part[corev1.Namespace]{
		"status":   {func(n, old *corev1.Namespace) { n.Spec = old.Spec }, validateNamespacePhase},
		"finalize": {func(n, old *corev1.Namespace) { n.Status = old.Status }, validateNamespaceFinalizers},
	},
	terminate: func(n *corev1.Namespace) { n.Status.Phase = corev1.NamespaceTerminating },
	held:      func(n *corev1.Namespace) bool { return len(n.Spec.Finalizers) > 0 },
	fields:    func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} },
	cells:     func(n *corev1.Namespace) []any { return []any{n.Name, string(n.Status.Phase), age(n)} },
})

// labelWithName lets a label selector pick a namespace by name.
func labelWithName(n *corev1.Namespace) {
	if n.Name != "" {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	}
}

func prepareNamespace(n, old *corev1.Namespace) {
	if old != nil {
		n.Spec, n.Status = old.Spec, old.Status
		return
	}
	labelWithName(n) // A generated name was not known when the defaults were set.
	n.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
	if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
		n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

func validateNamespaceFinalizers(at check.Field, n, old *corev1.Namespace) {
	for i, finalizer := range n.Spec.Finalizers {
		at := at.Child("spec", "finalizers")
		if old != nil {
			at = at.Index(i)
		}
		at.QualifiedName(string(finalizer))
		at.Finalizer(string(finalizer))
	}
}

func validateNamespacePhase(at check.Field, n, _ *corev1.Namespace) {
	at = at.Child("status", "Phase")
	if n.DeletionTimestamp == nil && n.Status.Phase != corev1.NamespaceActive {
		at.Invalid(n.Status.Phase, "must be Active until the namespace is deleted")
	}
	if n.DeletionTimestamp != nil && n.Status.Phase != corev1.NamespaceTerminating {
		at.Invalid(n.Status.Phase, "must be Terminating once the namespace is deleted")
	}
}
