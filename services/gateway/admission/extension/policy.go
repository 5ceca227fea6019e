package extension

import (
	"cmp"
	"errors"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// policy is what validating and mutating policies have in common.
type policy struct {
	matcher
	name      string
	paramKind *registrationv1.ParamKind
	failsOpen bool
}

func newPolicy(name string, match *registrationv1.MatchResources, params *registrationv1.ParamKind, failure *registrationv1.FailurePolicyType) policy {
	return policy{newMatcher(ptr.Deref(match, registrationv1.MatchResources{})), name, params, failsOpen(failure)}
}

func (p *policy) declared() declarations {
	return declarations{HasParams: p.paramKind != nil, HasAuthorizer: true}
}

// binding puts a policy into effect.
type binding struct {
	matcher
	name, policy string
	params       *registrationv1.ParamRef
	actions      []registrationv1.ValidationAction
}

var anyResource = rule{RuleWithOperations: registrationv1.RuleWithOperations{
	Operations: []registrationv1.OperationType{registrationv1.OperationAll},
	Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*/*"}},
}}

func newBinding(name, policy string, match *registrationv1.MatchResources, params *registrationv1.ParamRef, actions []registrationv1.ValidationAction) *binding {
	b := &binding{newMatcher(ptr.Deref(match, registrationv1.MatchResources{})), name, policy, params, actions}
	if len(b.rules) == 0 {
		b.rules = []rule{anyResource}
	}
	return b
}

// applies returns the version in which a bound policy sees a request, and the parameters of each
// evaluation. There are none if it is not for this request, and one nil if it takes no parameters.
func (p *policy) applies(r *request, b *binding) (*kinds.Kind, []kinds.Object, error) {
	version, err := p.match(r)
	if version == nil {
		return nil, nil, err
	}
	if bound, err := b.match(r); bound == nil {
		return nil, nil, err
	}
	if p.paramKind == nil || b.params == nil {
		return version, []kinds.Object{nil}, nil
	}
	params, err := r.findParams(schema.FromAPIVersionAndKind(p.paramKind.APIVersion, p.paramKind.Kind), b.params)
	if err == nil && len(params) == 0 && ptr.Deref(b.params.ParameterNotFoundAction, registrationv1.DenyAction) == registrationv1.DenyAction {
		err = misbound(errors.New("no params found for policy binding with `Deny` parameterNotFoundAction"))
	}
	return version, params, err
}

func misbound(why error) error {
	return faultError{fmt.Errorf("failed to configure binding: %w", why)}
}

func (r *request) findParams(name schema.GroupVersionKind, ref *registrationv1.ParamRef) (params []kinds.Object, err error) {
	kind, err := r.tx.Kind(name)
	namespace := ref.Namespace
	switch {
	case err != nil:
		return nil, err
	case kind == nil || kind.Transient != nil:
		return nil, faultError{fmt.Errorf("failed to configure policy: failed to find resource referenced by paramKind: '%v'", name)}
	case kind.Namespaced:
		if namespace = cmp.Or(namespace, r.Namespace); namespace == "" {
			return nil, misbound(errors.New("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources"))
		}
	case namespace != "":
		return nil, misbound(errors.New("paramRef.namespace must not be provided for a cluster-scoped `paramKind`"))
	}
	if ref.Name != "" {
		named, err := pipeline.Peek[kinds.Object](r.tx, kind, namespace, ref.Name)
		if named == nil {
			return nil, err
		}
		return []kinds.Object{named}, nil
	}
	all, err := pipeline.All[kinds.Object](r.tx, kind, namespace)
	selector := selectorOf(ref.Selector)
	for _, candidate := range all {
		if selector.Matches(labels.Set(candidate.GetLabels())) {
			params = append(params, candidate)
		}
	}
	return params, err
}
