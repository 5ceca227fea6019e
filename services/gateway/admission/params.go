package admission

import (
	"cmp"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/check"
)

// paramUse is what a policy or a binding says of parameters.
type paramUse struct {
	Kind   *registrationv1.ParamKind
	Ref    *registrationv1.ParamRef
	Policy string
}

func paramUseOf(object kinds.Object) (use paramUse, policyKind *kinds.Kind) {
	switch o := object.(type) {
	case *registrationv1.ValidatingAdmissionPolicy:
		use.Kind = o.Spec.ParamKind
	case *registrationv1.MutatingAdmissionPolicy:
		use.Kind = o.Spec.ParamKind
	case *registrationv1.ValidatingAdmissionPolicyBinding:
		return paramUse{Ref: o.Spec.ParamRef, Policy: o.Spec.PolicyName}, kinds.ValidatingAdmissionPolicy
	case *registrationv1.MutatingAdmissionPolicyBinding:
		return paramUse{Ref: o.Spec.ParamRef, Policy: o.Spec.PolicyName}, kinds.MutatingAdmissionPolicy
	}
	return use, nil
}

// requireReadableParams keeps a policy's messages from showing its author what they may not read.
func requireReadableParams(r request, object kinds.Object) error {
	use, policyKind := paramUseOf(object)
	if before, _ := paramUseOf(r.Old); use.Kind == nil && use.Ref == nil || !check.Differ(use, before) {
		return nil
	}
	// What is not known yet can turn out to be anything.
	read, at := auth.Action{Verb: "get", GroupResource: schema.GroupResource{Group: "*", Resource: "*"}, Name: "*"}, field.NewPath("spec", "paramKind")
	if use.Ref != nil {
		policy, err := r.tx.Get(pipeline.Target{Kind: policyKind, Name: use.Policy})
		if err != nil {
			return err
		}
		declared, _ := paramUseOf(policy)
		use.Kind, read.Namespace, read.Name, at = declared.Kind, use.Ref.Namespace, cmp.Or(use.Ref.Name, "*"), field.NewPath("spec", "paramRef")
	}
	if use.Kind != nil {
		kind, err := r.tx.Kind(schema.FromAPIVersionAndKind(use.Kind.APIVersion, use.Kind.Kind))
		if err != nil {
			return err
		}
		if kind != nil {
			read.GroupResource = kind.GroupResource()
		}
	}
	if allowed, err := r.may(read); allowed || err != nil {
		return err
	}
	return r.invalid(field.Forbidden(at, "takes the right to get "+read.String()+", which the policy would read"))
}
