package kinds

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"wherry.dev/wherry/services/gateway/kinds/policyspec"
	"wherry.dev/wherry/services/internal/check"
)

// MutatingAdmissionPolicy holds expressions that change the objects in requests.
var MutatingAdmissionPolicy = define(Kind{
	GroupVersionKind: admissionv1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicy"),
	Plural:           "mutatingadmissionpolicies",
	Categories:       []string{"api-extensions"},
	VersionRequired:  true,
	Columns:          columns{nameColumn, integer("Mutations", "How many changes there are."), paramKindColumn, ageColumn},
}, rules[admissionv1.MutatingAdmissionPolicy]{
	list:           &admissionv1.MutatingAdmissionPolicyList{},
	bareFinalizers: true,
	defaults: func(p *admissionv1.MutatingAdmissionPolicy) {
		p.Spec.FailurePolicy = cmp.Or(p.Spec.FailurePolicy, new(admissionv1.Fail))
		policyspec.DefaultMatch(p.Spec.MatchConstraints)
	},
	validate: policyspec.ValidateMutatingPolicy,
	changed:  func(p, old *admissionv1.MutatingAdmissionPolicy) bool { return check.Differ(p.Spec, old.Spec) },
	cells: func(p *admissionv1.MutatingAdmissionPolicy) []any {
		return []any{p.Name, int64(len(p.Spec.Mutations)), paramKindCell(p.Spec.ParamKind), age(p)}
	},
})
