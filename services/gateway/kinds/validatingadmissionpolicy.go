package kinds

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// ValidatingAdmissionPolicy holds expressions that may refuse requests.
var ValidatingAdmissionPolicy = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"),
	Plural:           "validatingadmissionpolicies",
	StatusAlone:      true,
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns:          columns{nameColumn, integer("Validations", "How many checks there are."), paramKindColumn, ageColumn},
}, rules[admissionv1.ValidatingAdmissionPolicy]{
	list:           &admissionv1.ValidatingAdmissionPolicyList{},
	bareFinalizers: true,
	defaults: func(p *admissionv1.ValidatingAdmissionPolicy) {
		p.Spec.FailurePolicy = cmp.Or(p.Spec.FailurePolicy, new(admissionv1.Fail))
		policyspec.DefaultMatch(p.Spec.MatchConstraints)
	},
	prepare: func(p, old *admissionv1.ValidatingAdmissionPolicy) {
		p.Status = ptr.Deref(old, admissionv1.ValidatingAdmissionPolicy{}).Status
	},
	validate: policyspec.ValidatePolicy,
	parts: map[string]part[admissionv1.ValidatingAdmissionPolicy]{
		"status": {func(p, old *admissionv1.ValidatingAdmissionPolicy) { p.Spec = old.Spec }, policyspec.ValidatePolicyStatus},
	},
	changed: func(p, old *admissionv1.ValidatingAdmissionPolicy) bool { return check.Differ(p.Spec, old.Spec) },
	cells: func(p *admissionv1.ValidatingAdmissionPolicy) []any {
		return []any{p.Name, int64(len(p.Spec.Validations)), paramKindCell(p.Spec.ParamKind), age(p)}
	},
})

var paramKindColumn = text("ParamKind", "The kind of object that holds the policy's parameters.")

func paramKindCell(params *admissionv1.ParamKind) string {
	if params == nil {
		return unset
	}
	return params.APIVersion + "/" + params.Kind
}
