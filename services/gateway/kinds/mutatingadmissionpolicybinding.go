package kinds

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// MutatingAdmissionPolicyBinding puts a MutatingAdmissionPolicy into force.
var MutatingAdmissionPolicyBinding = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicyBinding"),
	Plural:           "mutatingadmissionpolicybindings",
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns:          ValidatingAdmissionPolicyBinding.Columns,
}, rules[admissionv1.MutatingAdmissionPolicyBinding]{
	list:           &admissionv1.MutatingAdmissionPolicyBindingList{},
	bareFinalizers: true,
	defaults:       func(b *admissionv1.MutatingAdmissionPolicyBinding) { policyspec.DefaultMatch(b.Spec.MatchResources) },
	validate:       policyspec.ValidateMutatingBinding,
	changed:        func(b, old *admissionv1.MutatingAdmissionPolicyBinding) bool { return check.Differ(b.Spec, old.Spec) },
	cells: func(b *admissionv1.MutatingAdmissionPolicyBinding) []any {
		return []any{b.Name, b.Spec.PolicyName, paramRefCell(b.Spec.ParamRef), age(b)}
	},
})
