package policyspec

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// ValidateBinding checks a ValidatingAdmissionPolicyBinding.
func ValidateBinding(at check.Field, b, _ *admissionv1.ValidatingAdmissionPolicyBinding) {
	at, spec := at.Child("spec"), &b.Spec
	validateBound(at, spec.PolicyName, spec.ParamRef, spec.MatchResources)
	at, actions := at.Child("validationActions"), check.Unique[admissionv1.ValidationAction]{}
	at.NotEmpty(len(spec.ValidationActions))
	for i, action := range spec.ValidationActions {
		check.OneOf(at.Index(i), &action, admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
		actions.Add(at.Index(i), action)
	}
	if actions[admissionv1.Deny] && actions[admissionv1.Warn] {
		at.Invalid(spec.ValidationActions, "Deny and Warn would say the same thing twice")
	}
}

// ValidateMutatingBinding checks a MutatingAdmissionPolicyBinding.
func ValidateMutatingBinding(at check.Field, b, _ *admissionv1.MutatingAdmissionPolicyBinding) {
	validateBound(at.Child("spec"), b.Spec.PolicyName, b.Spec.ParamRef, b.Spec.MatchResources)
	forbidDelete(at.Child("spec", "matchResources"), b.Spec.MatchResources)
}

func validateBound(at check.Field, policy string, params *admissionv1.ParamRef, match *admissionv1.MatchResources) {
	at.Child("policyName").Needs(policy, validation.IsDNS1123Subdomain)
	validateMatch(at.Child("matchResources"), match)
	if params == nil {
		return
	}
	at = at.Child("paramRef")
	at.Child("name").Optional(params.Name, content.IsPathSegmentName)
	at.Child("selector").Selector(params.Selector)
	if params.Name == "" && params.Selector == nil {
		at.Required("needs a name or a selector")
	}
	if params.Name != "" && params.Selector != nil {
		at.Forbid("name and selector exclude each other", map[string]bool{"name": true, "selector": true})
	}
	check.RequiredOneOf(at.Child("parameterNotFoundAction"), new(ptr.Deref(params.ParameterNotFoundAction, "")), admissionv1.AllowAction, admissionv1.DenyAction)
}
