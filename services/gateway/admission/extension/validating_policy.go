package extension

import (
	"cmp"
	"strings"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"
)

// maxAnnotationBytes is where the value of a policy's audit annotation is cut.
const maxAnnotationBytes = 10 << 10

type validatingPolicy struct {
	policy
	spec registrationv1.ValidatingAdmissionPolicySpec
	// compiled waits for the first request that the policy is for.
	compiled func() (checkProgram, error)
}

type checkProgram struct {
	conditions, validations, messages, annotations admissioncel.ConditionEvaluator
}

func newValidatingPolicy(stored *registrationv1.ValidatingAdmissionPolicy) *validatingPolicy {
	spec := stored.Spec
	p := &validatingPolicy{policy: newPolicy(stored.Name, spec.MatchConstraints, spec.ParamKind, spec.FailurePolicy), spec: spec}
	p.compiled = sync.OnceValues(p.compile)
	return p
}

func (p *validatingPolicy) compile() (checkProgram, error) {
	declared := p.declared()
	compiler, err := compilerWith(p.spec.Variables, declared)
	if err != nil {
		return checkProgram{}, err
	}
	var validations, messages, annotations []admissioncel.ExpressionAccessor
	for _, v := range p.spec.Validations {
		validations = append(validations, yielding(v.Expression, celgo.BoolType))
		messages = append(messages, yielding(cmp.Or(v.MessageExpression, `""`), celgo.StringType))
	}
	for _, a := range p.spec.AuditAnnotations {
		annotations = append(annotations, yielding(a.ValueExpression, celgo.StringType, celgo.NullType))
	}
	return checkProgram{
		conditions:  compileConditions(compiler, p.spec.MatchConditions, declared),
		validations: compiler.CompileCondition(validations, declared, environment.StoredExpressions),
		messages:    compiler.CompileCondition(messages, declarations{HasParams: declared.HasParams}, environment.StoredExpressions),
		annotations: compiler.CompileCondition(annotations, declared, environment.StoredExpressions),
	}, nil
}

// violation is a validation that did not hold.
type violation struct {
	index   int
	message string
	reason  metav1.StatusReason
}

// judge evaluates the policy once. annotate gets each audit annotation that has a value.
func (p *validatingPolicy) judge(in input, annotate func(key, value string)) (violations []violation, err error) {
	program, err := p.compiled()
	if err != nil {
		return nil, err
	}
	if met, err := in.meets(program.conditions); !met {
		return nil, err
	}
	results, budget, err := in.evaluate(program.validations, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return nil, err
	}
	// A message that cannot be worked out gives way to the fixed one.
	messages := sync.OnceValue(func() []admissioncel.EvaluationResult {
		messages, _, _ := in.evaluate(program.messages, budget)
		return messages
	})
	for i, result := range results {
		switch v := p.spec.Validations[i]; {
		case result.Error != nil && !p.failsOpen:
			violations = append(violations, violation{index: i, message: result.Error.Error()})
		case result.Error == nil && result.EvalResult != types.True:
			message := cmp.Or(messageAt(messages(), i), strings.TrimSpace(v.Message), "failed expression: "+strings.TrimSpace(v.Expression))
			violations = append(violations, violation{i, message, ptr.Deref(v.Reason, "")})
		}
	}
	if len(p.spec.AuditAnnotations) == 0 {
		return violations, nil
	}
	results, _, err = in.evaluate(program.annotations, celconfig.RuntimeCELCostBudget)
	for i, result := range results {
		if result.Error != nil {
			err = faultError{result.Error}
		} else if value := textOf(result); value != "" {
			annotate(p.name+"/"+p.spec.AuditAnnotations[i].Key, strings.ToValidUTF8(value[:min(len(value), maxAnnotationBytes)], ""))
		}
	}
	return violations, err
}

func messageAt(messages []admissioncel.EvaluationResult, i int) string {
	if i >= len(messages) {
		return ""
	}
	if message := textOf(messages[i]); len(message) <= celconfig.MaxEvaluatedMessageExpressionSizeBytes && !strings.Contains(message, "\n") {
		return message
	}
	return ""
}

func textOf(result admissioncel.EvaluationResult) string {
	text, _ := result.EvalResult.(types.String)
	return strings.TrimSpace(string(text))
}
