package kinds

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// ValidatingAdmissionPolicyBinding puts a ValidatingAdmissionPolicy into force.
var ValidatingAdmissionPolicyBinding = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
	Plural:           "validatingadmissionpolicybindings",
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		text("PolicyName", "The policy."),
		text("ParamRef", "The objects that hold its parameters."),
		ageColumn,
	},
}, rules[admissionv1.ValidatingAdmissionPolicyBinding]{
	list:           &admissionv1.ValidatingAdmissionPolicyBindingList{},
	bareFinalizers: true,
	defaults:       func(b *admissionv1.ValidatingAdmissionPolicyBinding) { policyspec.DefaultMatch(b.Spec.MatchResources) },
	validate:       policyspec.ValidateBinding,
	changed:        func(b, old *admissionv1.ValidatingAdmissionPolicyBinding) bool { return check.Differ(b.Spec, old.Spec) },
	cells: func(b *admissionv1.ValidatingAdmissionPolicyBinding) []any {
		return []any{b.Name, b.Spec.PolicyName, paramRefCell(b.Spec.ParamRef), age(b)}
	},
})

func paramRefCell(params *admissionv1.ParamRef) string {
	switch {
	case params == nil:
		return unset
	case params.Name == "":
		return metav1.FormatLabelSelector(params.Selector)
	}
	return cmp.Or(params.Namespace, "*") + "/" + params.Name
}
