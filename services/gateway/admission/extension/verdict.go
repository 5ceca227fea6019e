package extension

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// boundCheck is a validating policy with one of its bindings.
type boundCheck struct {
	*validatingPolicy
	binding *binding
}

// verdict gathers what the validating policies say of one request.
type verdict struct {
	*request
	refusal     error
	audited     []auditedViolation
	annotations map[string][]string
}

type auditedViolation struct {
	Message           string                            `json:"message"`
	Policy            string                            `json:"policy"`
	Binding           string                            `json:"binding"`
	ExpressionIndex   int                               `json:"expressionIndex"`
	ValidationActions []registrationv1.ValidationAction `json:"validationActions"`
}

// applyChecks runs every policy, for the sake of its warnings, and returns the first refusal.
func (r *request) applyChecks(checks []*boundCheck) error {
	v := &verdict{request: r}
	for _, check := range checks {
		if err := v.apply(check); err != nil {
			return err
		}
	}
	for key, values := range v.annotations {
		audit.Annotate(r.ctx, key, strings.Join(values, ", "))
	}
	if len(v.audited) > 0 {
		encoded, err := json.Marshal(v.audited)
		if err != nil {
			return err
		}
		audit.Annotate(r.ctx, "validation.policy.admission.k8s.io/validation_failure", string(encoded))
	}
	return v.refusal
}

func (v *verdict) apply(check *boundCheck) error {
	version, params, err := check.applies(v.request, check.binding)
	if isFault(err) {
		if !check.failsOpen {
			v.deny(check, violation{message: err.Error()})
		}
		return nil
	}
	if len(params) == 0 {
		return err
	}
	seen, err := v.view(version)
	if err != nil {
		return err
	}
	for _, param := range params {
		in, err := v.inputOf(seen, param)
		if err != nil {
			return err
		}
		violations, fault := check.judge(in, v.annotate)
		if fault != nil && !check.failsOpen {
			violations = append(violations, violation{message: fault.Error()})
		}
		for _, violated := range violations {
			v.act(check, violated)
		}
	}
	return nil
}

func (v *verdict) annotate(key, value string) {
	if v.annotations == nil {
		v.annotations = map[string][]string{}
	}
	if !slices.Contains(v.annotations[key], value) {
		v.annotations[key] = append(v.annotations[key], value)
	}
}

func (v *verdict) act(check *boundCheck, violated violation) {
	b := check.binding
	for _, action := range b.actions {
		switch action {
		case registrationv1.Deny:
			v.deny(check, violated)
		case registrationv1.Warn:
			v.tx.Warn(fmt.Sprintf("Validation failed for ValidatingAdmissionPolicy '%s' with binding '%s': %s", b.policy, b.name, violated.message))
		case registrationv1.Audit:
			v.audited = append(v.audited, auditedViolation{violated.message, b.policy, b.name, violated.index, b.actions})
		}
	}
}

var codeOf = map[metav1.StatusReason]int32{
	metav1.StatusReasonUnauthorized:          http.StatusUnauthorized,
	metav1.StatusReasonForbidden:             http.StatusForbidden,
	metav1.StatusReasonRequestEntityTooLarge: http.StatusRequestEntityTooLarge,
	metav1.StatusReasonInvalid:               http.StatusUnprocessableEntity,
}

func (v *verdict) deny(check *boundCheck, violated violation) {
	if v.refusal != nil {
		return
	}
	message := fmt.Sprintf("ValidatingAdmissionPolicy '%s' with binding '%s' denied request: %s", check.name, check.binding.name, violated.message)
	refusal := v.Forbid(errors.New(message))
	status := &refusal.ErrStatus
	status.Reason = cmp.Or(violated.reason, metav1.StatusReasonInvalid)
	status.Code, status.Details.Causes = codeOf[status.Reason], []metav1.StatusCause{{Message: message}}
	v.refusal = pipeline.DeniedError{StatusError: refusal}
}
