package policyspec

import (
	"fmt"
	"strings"

	celgo "github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

const (
	maxAuditAnnotations = 20
	maxAuditExpression  = 5 << 10
)

// ValidatePolicy checks a ValidatingAdmissionPolicy.
func ValidatePolicy(at check.Field, p, _ *admissionv1.ValidatingAdmissionPolicy) {
	at, spec := at.Child("spec"), &p.Spec
	validateScope(at, spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints, spec.MatchConditions)
	declared := declarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	compiler := validateVariables(at.Child("variables"), spec.Variables, declared)
	if len(spec.Validations)+len(spec.AuditAnnotations) == 0 {
		at.Child("validations").Required("needs validations or auditAnnotations")
		at.Child("auditAnnotations").Required("needs validations or auditAnnotations")
	}
	for i, v := range spec.Validations {
		at := at.Child("validations").Index(i)
		validateExpression(at.Child("expression"), compiler, expression{text: v.Expression, yields: boolean}, declared)
		if strings.TrimSpace(v.MessageExpression) != "" {
			validateExpression(at.Child("messageExpression"), compiler, expression{text: v.MessageExpression, yields: text}, declarations{HasParams: declared.HasParams})
		} else if v.MessageExpression != "" {
			at.Child("messageExpression").Invalid(v.MessageExpression, "must not be blank")
		}
		if message := strings.TrimSpace(v.Message); v.Message != "" && (message == "" || strings.ContainsAny(message, "\r\n")) {
			at.Child("message").Invalid(v.Message, "must be one line of text")
		}
		check.OneOf(at.Child("reason"), v.Reason, metav1.StatusReasonForbidden, metav1.StatusReasonInvalid, metav1.StatusReasonRequestEntityTooLarge)
	}

	at, keys := at.Child("auditAnnotations"), check.Unique[string]{}
	if len(spec.AuditAnnotations) > maxAuditAnnotations {
		at.Invalid(field.OmitValueType{}, fmt.Sprintf("may have %d items at most", maxAuditAnnotations))
	}
	for i, annotation := range spec.AuditAnnotations {
		at := at.Index(i)
		at.Child("key").QualifiedName(p.Name + "/" + annotation.Key)
		keys.Add(at.Child("key"), annotation.Key)
		if len(strings.TrimSpace(annotation.ValueExpression)) > maxAuditExpression {
			at.Child("valueExpression").Required(fmt.Sprintf("may have %d bytes at most", maxAuditExpression))
			continue
		}
		validateExpression(at.Child("valueExpression"), compiler, expression{text: annotation.ValueExpression, yields: textOrNull}, declared)
	}
}

// ValidatePolicyStatus checks a write to a ValidatingAdmissionPolicy's status.
func ValidatePolicyStatus(at check.Field, p, _ *admissionv1.ValidatingAdmissionPolicy) {
	at.Child("status", "conditions").Conditions(p.Status.Conditions)
	for i, warning := range ptr.Deref(p.Status.TypeChecking, admissionv1.TypeChecking{}).ExpressionWarnings {
		at := at.Child("status", "typeChecking", "expressionWarnings").Index(i)
		at.Child("warning").Present(warning.Warning)
		at.Child("fieldRef").Present(strings.TrimSpace(warning.FieldRef))
		if _, err := jsonpath.Parse("fieldRef", "{"+warning.FieldRef+"}"); err != nil {
			at.Child("fieldRef").Invalid(warning.FieldRef, err.Error())
		}
	}
}

// ValidateMutatingPolicy checks a MutatingAdmissionPolicy.
func ValidateMutatingPolicy(at check.Field, p, _ *admissionv1.MutatingAdmissionPolicy) {
	at, spec := at.Child("spec"), &p.Spec
	validateScope(at, spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints, spec.MatchConditions)
	forbidDelete(at.Child("matchConstraints"), spec.MatchConstraints)
	check.RequiredOneOf(at.Child("reinvocationPolicy"), &spec.ReinvocationPolicy, admissionv1.IfNeededReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
	declared := declarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	compiler := validateVariables(at.Child("variables"), spec.Variables, declared)
	declared.HasPatchTypes = true
	at.Child("mutations").NotEmpty(len(spec.Mutations))
	for i, m := range spec.Mutations {
		at := at.Child("mutations").Index(i)
		check.RequiredOneOf(at.Child("patchType"), &m.PatchType, admissionv1.PatchTypeApplyConfiguration, admissionv1.PatchTypeJSONPatch)
		// An ApplyConfiguration has the same one field as a JSONPatch.
		validatePatch := func(name string, patch *admissionv1.JSONPatch, yields []*celgo.Type, otherName string, other bool) {
			if patch == nil {
				at.Child(name).Required("the patchType needs it")
			} else {
				validateExpression(at.Child(name, "expression"), compiler, expression{text: patch.Expression, yields: yields}, declared)
			}
			if other {
				at.Child(otherName).Invalid(field.OmitValueType{}, "does not belong to the patchType")
			}
		}
		switch m.PatchType {
		case admissionv1.PatchTypeJSONPatch:
			validatePatch("jsonPatch", m.JSONPatch, patches, "applyConfiguration", m.ApplyConfiguration != nil)
		case admissionv1.PatchTypeApplyConfiguration:
			validatePatch("applyConfiguration", (*admissionv1.JSONPatch)(m.ApplyConfiguration), partialObject, "jsonPatch", m.JSONPatch != nil)
		}
	}
}

// validateScope checks the fields that both kinds of policy have.
func validateScope(at check.Field, failure *admissionv1.FailurePolicyType, params *admissionv1.ParamKind,
	match *admissionv1.MatchResources, conditions []admissionv1.MatchCondition,
) {
	check.OneOf(at.Child("failurePolicy"), failure, admissionv1.Fail, admissionv1.Ignore)
	validateConditions(at.Child("matchConditions"), conditions, params != nil)
	validateMatch(at.Child("matchConstraints"), match)
	if match == nil {
		at.Child("matchConstraints").Required("")
	} else {
		at.Child("matchConstraints", "resourceRules").NotEmpty(len(match.ResourceRules))
	}
	if params != nil {
		at.Child("paramKind", "apiVersion").Needs(params.APIVersion, isAPIVersion)
		at.Child("paramKind", "kind").Needs(strings.ToLower(params.Kind), validation.IsDNS1035Label)
	}
}

func isAPIVersion(apiVersion string) []string {
	parsed, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return []string{err.Error()}
	}
	complaints := validation.IsDNS1035Label(parsed.Version)
	if parsed.Group != "" {
		complaints = append(complaints, validation.IsDNS1123Subdomain(parsed.Group)...)
	}
	return complaints
}
