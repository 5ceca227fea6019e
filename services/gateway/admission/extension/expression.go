package extension

import (
	"context"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/internal/pki"
)

type declarations = admissioncel.OptionalVariableDeclarations

// expression is CEL in the form that the compiler takes. Only a variable has a name.
type expression struct {
	name, text string
	yields     []*celgo.Type
}

func (e expression) GetName() string            { return e.name }
func (e expression) GetExpression() string      { return e.text }
func (e expression) ReturnTypes() []*celgo.Type { return e.yields }

func yielding(text string, yields ...*celgo.Type) admissioncel.ExpressionAccessor {
	return expression{text: text, yields: yields}
}

func baseEnvironment() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
}

var plainCompiler = sync.OnceValue(func() admissioncel.ConditionCompiler { return admissioncel.NewConditionCompiler(baseEnvironment()) })

// compilerWith returns a compiler for expressions that use some variables.
func compilerWith(variables []registrationv1.Variable, declared declarations) (*admissioncel.CompositedCompiler, error) {
	compiler, err := admissioncel.NewCompositedCompiler(baseEnvironment())
	if err != nil {
		return nil, faultError{err}
	}
	for _, v := range variables {
		compiler.CompileAndStoreVariable(expression{v.Name, v.Expression, []*celgo.Type{celgo.AnyType, celgo.DynType}}, declared, environment.StoredExpressions)
	}
	return compiler, nil
}

// compileConditions returns nil if there are none.
func compileConditions(compiler admissioncel.ConditionCompiler, conditions []registrationv1.MatchCondition, declared declarations) admissioncel.ConditionEvaluator {
	if len(conditions) == 0 {
		return nil
	}
	var all []admissioncel.ExpressionAccessor
	for _, condition := range conditions {
		all = append(all, yielding(condition.Expression, celgo.BoolType))
	}
	return compiler.CompileCondition(all, declared, environment.StoredExpressions)
}

// input is the variables that expressions can use.
type input struct {
	ctx        context.Context
	attributes *admission.VersionedAttributes
	question   *admissionv1.AdmissionRequest
	namespace  *corev1.Namespace
	optional   admissioncel.OptionalVariableBindings
}

// inputOf returns the variables of a view. params may be nil.
func (r *request) inputOf(v *view, params runtime.Object) (in input, err error) {
	if v.input == nil {
		if v.input, err = r.newInput(v); err != nil {
			return in, err
		}
	}
	in = *v.input
	in.optional.VersionedParams, err = loose(params)
	return in, err
}

func (r *request) newInput(v *view) (*input, error) {
	object, err := loose(v.subject())
	if err != nil {
		return nil, err
	}
	old, err := loose(v.old)
	if err != nil {
		return nil, err
	}
	namespace, err := r.home()
	caller := &user.DefaultInfo{Name: r.user.Name, UID: r.user.UID, Groups: r.user.Groups, Extra: map[string][]string{}}
	for key, values := range r.user.Extra {
		caller.Extra[key] = values
	}
	q := &v.question
	record := admission.NewAttributesRecord(object, old, schema.GroupVersionKind(*q.RequestKind), q.Namespace, q.Name,
		schema.GroupVersionResource(*q.RequestResource), q.SubResource, admission.Operation(q.Operation), q.Options.Object, *q.DryRun, caller)
	return &input{
		ctx: r.ctx, question: q, namespace: admissioncel.CreateNamespaceObject(namespace),
		optional: admissioncel.OptionalVariableBindings{Authorizer: authorizer.AuthorizerFunc(r.decide)},
		attributes: &admission.VersionedAttributes{
			Attributes: record, VersionedKind: schema.GroupVersionKind(q.Kind),
			VersionedObject: admission.NewLazyObject(object), VersionedOldObject: admission.NewLazyObject(old),
		},
	}, err
}

// loose returns an object, which may be nil, as maps and lists.
func loose(object runtime.Object) (runtime.Object, error) {
	if object == nil {
		return nil, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	return &unstructured.Unstructured{Object: content}, err
}

// decide answers an expression's question to `authorizer`.
func (e *Extensions) decide(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	action := auth.Action{Verb: a.GetVerb(), Path: a.GetPath()}
	if a.IsResourceRequest() {
		action = auth.Action{
			Verb: a.GetVerb(), GroupResource: schema.GroupResource{Group: a.GetAPIGroup(), Resource: a.GetResource()},
			Subresource: a.GetSubresource(), Namespace: a.GetNamespace(), Name: a.GetName(),
		}
	}
	who := auth.User{Subject: pki.Subject{Name: a.GetUser().GetName(), Groups: a.GetUser().GetGroups()}, Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range a.GetUser().GetExtra() {
		who.Extra[key] = values
	}
	allowed, reason, err := e.Authorizer.Decide(ctx, who, action)
	if allowed {
		return authorizer.DecisionAllow, reason, nil
	}
	return authorizer.DecisionNoOpinion, reason, err
}

// evaluate returns a result for each expression, and what is left of the budget of cost.
func (in input) evaluate(expressions admissioncel.ConditionEvaluator, budget int64) ([]admissioncel.EvaluationResult, int64, error) {
	results, left, err := expressions.ForInput(in.ctx, in.attributes, in.question, in.optional, in.namespace, budget)
	if err != nil {
		return nil, 0, faultError{err}
	}
	return results, left, nil
}

// meets reports whether every match condition holds. One that is false outweighs one that fails.
func (in input) meets(conditions admissioncel.ConditionEvaluator) (bool, error) {
	if conditions == nil {
		return true, nil
	}
	results, _, err := in.evaluate(conditions, celconfig.RuntimeCELCostBudgetMatchConditions)
	for _, result := range results {
		switch {
		case result.Error != nil && err == nil:
			err = faultError{result.Error}
		case result.EvalResult == types.False:
			return false, nil
		}
	}
	return err == nil, err
}
