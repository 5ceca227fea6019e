package kinds

import (
	"math"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"wherry.dev/wherry/services/internal/check"
)

var authentication, authorization = authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion

// The questions about who somebody is and what they may do.
var (
	TokenReview             = question[authenticationv1.TokenReview](authentication.WithKind("TokenReview"), "tokenreviews", false, nil)
	SelfSubjectReview       = question[authenticationv1.SelfSubjectReview](authentication.WithKind("SelfSubjectReview"), "selfsubjectreviews", false, nil)
	SelfSubjectRulesReview  = question[authorizationv1.SelfSubjectRulesReview](authorization.WithKind("SelfSubjectRulesReview"), "selfsubjectrulesreviews", false, nil)
	SelfSubjectAccessReview = question(authorization.WithKind("SelfSubjectAccessReview"), "selfsubjectaccessreviews", false,
		func(at check.Field, r *authorizationv1.SelfSubjectAccessReview) {
			validateAsked(at, r.ObjectMeta, r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
		})
	SubjectAccessReview = question(authorization.WithKind("SubjectAccessReview"), "subjectaccessreviews", false,
		func(at check.Field, r *authorizationv1.SubjectAccessReview) {
			validateAskedOf(at, r.ObjectMeta, r.Spec)
		})
	LocalSubjectAccessReview = question(authorization.WithKind("LocalSubjectAccessReview"), "localsubjectaccessreviews", true, validateLocalReview)
)

// TokenRequest is the body of a ServiceAccount's token subresource.
var TokenRequest = question(authentication.WithKind("TokenRequest"), "", true, func(at check.Field, r *authenticationv1.TokenRequest) {
	const tenMinutes = 600
	check.Between(at.Child("spec", "expirationSeconds"), r.Spec.ExpirationSeconds, tenMinutes, math.MaxUint32+1)
	if len(r.Spec.Attestations) > 0 {
		at.Child("spec", "attestations").Invalid(r.Spec.Attestations, "are for a token that is bound to a webhook, which Wherry does not issue")
	}
})

func validateAsked(at check.Field, metadata metav1.ObjectMeta, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) {
	if (resource == nil) == (path == nil) {
		at.Child("spec").Invalid(path, "needs exactly one of resourceAttributes and nonResourceAttributes")
	}
	if resource != nil {
		validateAskedSelectors(at.Child("spec", "resourceAttributes"), resource)
	}
	if metadata.ManagedFields = nil; check.Differ(metadata, metav1.ObjectMeta{}) {
		at.Child("metadata").Invalid(metadata, "must be empty")
	}
}

// validateAskedSelectors allows unknown operators, which a newer client may send.
func validateAskedSelectors(at check.Field, asked *authorizationv1.ResourceAttributes) {
	oneForm := func(at check.Field, raw string, requirements int) {
		if raw != "" && requirements > 0 {
			at.Child("rawSelector").Invalid(raw, "cannot be set together with requirements")
		} else if raw == "" {
			at.Child("requirements").NotEmpty(requirements)
		}
	}
	if at, s := at.Child("fieldSelector"), asked.FieldSelector; s != nil {
		oneForm(at, s.RawSelector, len(s.Requirements))
		options := metavalidation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}
		for i, requirement := range s.Requirements {
			at.Add(metavalidation.ValidateFieldSelectorRequirement(requirement, options, at.Child("requirements").Index(i).Path())...)
		}
	}
	if at, s := at.Child("labelSelector"), asked.LabelSelector; s != nil {
		oneForm(at, s.RawSelector, len(s.Requirements))
		options := metavalidation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}
		for i, requirement := range s.Requirements {
			at.Add(metavalidation.ValidateLabelSelectorRequirement(requirement, options, at.Child("requirements").Index(i).Path())...)
		}
	}
}

func validateAskedOf(at check.Field, metadata metav1.ObjectMeta, spec authorizationv1.SubjectAccessReviewSpec) {
	validateAsked(at, metadata, spec.ResourceAttributes, spec.NonResourceAttributes)
	if spec.User == "" && len(spec.Groups) == 0 {
		at.Child("spec", "user").Invalid(spec.User, "either this or groups must be set")
	}
}

func validateLocalReview(at check.Field, r *authorizationv1.LocalSubjectAccessReview) {
	metadata := r.ObjectMeta
	metadata.Namespace = ""
	validateAskedOf(at, metadata, r.Spec)
	if asked := r.Spec.ResourceAttributes; asked != nil && asked.Namespace != r.Namespace {
		at.Child("spec.resourceAttributes.namespace").Invalid(asked.Namespace, "must be the review's own namespace")
	}
	if asked := r.Spec.NonResourceAttributes; asked != nil {
		at.Child("spec.nonResourceAttributes").Invalid(asked, "cannot be asked about within a namespace")
	}
}
