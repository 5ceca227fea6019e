package extension

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/webhook"
)

// call asks a webhook the first time that it is used, and may be used from any goroutine.
type call func() (*admissionv1.AdmissionResponse, error)

// prepare returns the call for a view. When a transaction is run again, a webhook is not asked what
// it has answered already: it may have side effects, and they may be why the transaction was.
func (h *hook) prepare(r *request, v *view, mutating bool) (call, error) {
	digest := sha256.New()
	fmt.Fprintln(digest, h.revision, h.name, r.round, r.Operation, v.question.Resource, r.Subresource, r.Namespace, r.Name)
	for _, object := range []kinds.Object{v.object, v.old} {
		if object == nil {
			continue
		}
		// Each run reads the clock anew.
		timeless, _ := object.DeepCopyObject().(kinds.Object)
		timeless.SetCreationTimestamp(metav1.Time{})
		timeless.SetManagedFields(nil)
		encoded, err := timeless.Marshal()
		if err != nil {
			return nil, err
		}
		digest.Write(encoded)
	}
	return pipeline.Once(r.tx, string(digest.Sum(nil)), func() call {
		return sync.OnceValues(func() (*admissionv1.AdmissionResponse, error) { return h.ask(r, v, mutating) })
	}), nil
}

func (h *hook) ask(r *request, v *view, mutating bool) (*admissionv1.AdmissionResponse, error) {
	question := v.question
	question.UID, question.Object.Object, question.OldObject.Object = uuid.NewUUID(), v.subject(), v.old
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + h.reviewVersion, Kind: "AdmissionReview"}, Request: &question,
	}
	answer, err := webhook.Call(r.ctx, r.Webhooks, h.address, h.timeout, review)
	if err != nil {
		return nil, fmt.Errorf("failed to call webhook: %w", err)
	}
	if err := checkAnswer(review, answer, mutating); err != nil {
		return nil, fmt.Errorf("received invalid webhook response: %w", err)
	}
	return answer.Response, nil
}

func checkAnswer(asked, answer admissionv1.AdmissionReview, mutating bool) error {
	switch response := answer.Response; {
	case response == nil:
		return errors.New("it has no response")
	case asked.APIVersion != admissionv1.SchemeGroupVersion.String():
	case answer.TypeMeta != asked.TypeMeta:
		return fmt.Errorf("expected an AdmissionReview of %s, got %q of %q", asked.APIVersion, answer.Kind, answer.APIVersion)
	case response.UID != asked.Request.UID:
		return fmt.Errorf("expected response.uid=%q, got %q", asked.Request.UID, response.UID)
	case len(response.Patch) == 0:
	case !mutating:
		return errors.New("validating webhook may not return response.patch")
	case ptr.Deref(response.PatchType, "") != admissionv1.PatchTypeJSONPatch:
		return errors.New("response.patchType must be JSONPatch")
	}
	return nil
}

// hear passes on what a webhook has said. It returns neither a response nor an error for a failure
// that is to be ignored, which it records under the audit key failedOpen.
func (h *hook) hear(r *request, answer call, failedOpen string) (*admissionv1.AdmissionResponse, error) {
	response, err := answer()
	if err != nil {
		if !h.failsOpen {
			return nil, pipeline.DeniedError{StatusError: apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", h.name, err))}
		}
		slog.Warn("ignoring the failure of a webhook, as its policy says", "webhook", h.name, "error", err)
		audit.Annotate(r.ctx, failedOpen, h.name)
		return nil, nil
	}
	for key, value := range response.AuditAnnotations {
		audit.Annotate(r.ctx, h.name+"/"+key, value)
	}
	for _, warning := range response.Warnings {
		r.tx.Warn(warning)
	}
	if response.Allowed {
		return response, nil
	}
	status := ptr.Deref(response.Result, metav1.Status{})
	status.Status, status.Code = metav1.StatusFailure, max(status.Code, http.StatusBadRequest)
	if status.Code > lastStatusCode {
		status.Code = http.StatusBadRequest
	}
	why := " without explanation"
	if given := cmp.Or(status.Message, string(status.Reason)); given != "" {
		why = ": " + given
	}
	status.Message = fmt.Sprintf("admission webhook %q denied the request%s", h.name, why)
	return nil, pipeline.DeniedError{StatusError: &apierrors.StatusError{ErrStatus: status}}
}

// lastStatusCode is the highest that HTTP has.
const lastStatusCode = 599

// askValidators calls the webhooks side by side, and returns the refusal of the first that has one.
func (r *request) askValidators(hooks []*hook) (refusal error) {
	calls := make([]call, len(hooks))
	for i, h := range hooks {
		v, err := h.wants(r)
		if v != nil {
			calls[i], err = h.prepare(r, v, false)
		}
		if err != nil {
			return err
		}
	}
	var asking sync.WaitGroup
	for _, answer := range calls {
		if answer != nil {
			// The call keeps its outcome for hear.
			asking.Go(func() { _, _ = answer() })
		}
	}
	asking.Wait()
	for i, answer := range calls {
		if answer != nil {
			_, err := hooks[i].hear(r, answer, fmt.Sprintf("failed-open.validating.webhook.admission.k8s.io/round_0_index_%d", i))
			refusal = cmp.Or(refusal, err)
		}
	}
	return refusal
}
