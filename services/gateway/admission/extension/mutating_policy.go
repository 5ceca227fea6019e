package extension

import (
	"encoding/json"
	"fmt"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

type mutatingPolicy struct {
	policy
	spec registrationv1.MutatingAdmissionPolicySpec
	// compiled waits for the first request that the policy is for.
	compiled func() (mutationProgram, error)
}

type mutationProgram struct {
	compiler   *admissioncel.CompositedCompiler
	conditions admissioncel.ConditionEvaluator
	patchers   []patch.Patcher
}

func newMutatingPolicy(stored *registrationv1.MutatingAdmissionPolicy) *mutatingPolicy {
	spec := stored.Spec
	p := &mutatingPolicy{policy: newPolicy(stored.Name, spec.MatchConstraints, spec.ParamKind, spec.FailurePolicy), spec: spec}
	p.compiled = sync.OnceValues(p.compile)
	return p
}

func (p *mutatingPolicy) compile() (program mutationProgram, err error) {
	declared := p.declared()
	compiler, err := compilerWith(p.spec.Variables, declared)
	if err != nil {
		return program, err
	}
	program.compiler, program.conditions = compiler, compileConditions(compiler, p.spec.MatchConditions, declared)
	declared.HasPatchTypes = true
	for _, m := range p.spec.Mutations {
		var patcher patch.Patcher
		if m.PatchType == registrationv1.PatchTypeJSONPatch {
			text := &patch.JSONPatchCondition{Expression: m.JSONPatch.Expression}
			patcher = patch.NewJSONPatcher(compiler.CompileMutatingEvaluator(text, declared, environment.StoredExpressions))
		} else {
			text := &patch.ApplyConfigurationCondition{Expression: m.ApplyConfiguration.Expression}
			patcher = patch.NewApplyConfigurationPatcher(compiler.CompileMutatingEvaluator(text, declared, environment.StoredExpressions))
		}
		program.patchers = append(program.patchers, patcher)
	}
	return program, nil
}

// boundMutation is a mutating policy with one of its bindings.
type boundMutation struct {
	*mutatingPolicy
	binding *binding
}

func (m *boundMutation) reinvocable() bool {
	return m.spec.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy
}

func (m *boundMutation) mutate(r *request) (invoked, changed bool, err error) {
	if r.Object == nil {
		return false, false, nil
	}
	version, params, err := m.applies(r, m.binding)
	if err != nil {
		return false, false, m.failed(r, err)
	}
	for _, param := range params {
		program, err := m.selects(r, version, param)
		if err = m.failed(r, err); err != nil {
			return invoked, changed, err
		}
		for _, patcher := range program.patchers {
			did, err := r.applyPatcher(program, patcher, version, param)
			invoked, changed = true, changed || did
			if err = m.failed(r, err); err != nil {
				return invoked, changed, err
			}
		}
	}
	return invoked, changed, nil
}

// selects returns the program to run, which is empty if the match conditions do not hold.
func (m *boundMutation) selects(r *request, version *kinds.Kind, param kinds.Object) (none mutationProgram, _ error) {
	program, err := m.compiled()
	if err != nil {
		return none, err
	}
	v, err := r.view(version)
	if err != nil {
		return none, err
	}
	in, err := r.inputOf(v, param)
	if err != nil {
		return none, err
	}
	if met, err := in.meets(program.conditions); !met {
		return none, err
	}
	return program, nil
}

// looseObjects is all the scheme that patchers need, since they are given maps and lists.
var looseObjects = &admission.RuntimeObjectInterfaces{
	ObjectCreater: unstructuredscheme.NewUnstructuredCreator(), ObjectTyper: unstructuredscheme.NewUnstructuredObjectTyper(),
}

func (r *request) applyPatcher(program mutationProgram, patcher patch.Patcher, version *kinds.Kind, param kinds.Object) (changed bool, err error) {
	v, err := r.view(version)
	if err != nil {
		return false, err
	}
	in, err := r.inputOf(v, param)
	if err != nil {
		return false, err
	}
	types := managedfields.NewDeducedTypeConverter()
	if v.body == version {
		types = pipeline.MergeSchema(version)
	}
	patched, err := patcher.Patch(program.compiler.CreateContext(r.ctx), patch.Request{
		MatchedResource: schema.GroupVersionResource(v.question.Resource), VersionedAttributes: in.attributes,
		ObjectInterfaces: looseObjects, OptionalVariables: in.optional, Namespace: in.namespace, TypeConverter: types,
	}, celconfig.RuntimeCELCostBudget)
	var document []byte
	if err == nil {
		document, err = json.Marshal(patched)
	}
	if err == nil {
		changed, err = r.adopt(v, document, true)
	}
	if err != nil {
		return false, faultError{err}
	}
	return changed, nil
}

// failed applies the failure policy to an error, which may be nil.
func (m *boundMutation) failed(r *request, err error) error {
	switch {
	case !isFault(err):
		return err
	case m.failsOpen:
		return nil
	}
	why := fmt.Errorf("policy '%s' with binding '%s' denied request: %w", m.name, m.binding.name, err)
	refusal := r.Forbid(why)
	refusal.ErrStatus.Reason = metav1.StatusReasonInvalid
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: why.Error()}}
	return pipeline.DeniedError{StatusError: refusal}
}
