package extension

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// mutatingHook is a webhook and its place among all that mutate, by which audit events name it.
type mutatingHook struct {
	*hook
	index int
}

func (h mutatingHook) reinvocable() bool { return h.reinvoke }

func (h mutatingHook) mutate(r *request) (invoked, changed bool, err error) {
	v, err := h.wants(r)
	if v == nil {
		return false, false, err
	}
	answer, err := h.prepare(r, v, true)
	if err != nil {
		return false, false, err
	}
	// The patch itself is kept out of the audit event, since it may hold a Secret's values.
	key := fmt.Sprintf("mutation.webhook.admission.k8s.io/round_%d_index_%d", r.round, h.index)
	defer func() {
		audit.Annotate(r.ctx, key, fmt.Sprintf(`{"configuration":%q,"webhook":%q,"mutated":%t}`, h.configuration, h.name, changed))
	}()
	response, err := h.hear(r, answer, "failed-open."+key)
	if response == nil || len(response.Patch) == 0 {
		return true, false, err
	}
	if changed, err = r.patch(v, response.Patch); err != nil {
		err = pipeline.DeniedError{StatusError: apierrors.NewInternalError(fmt.Errorf("the patch of admission webhook %q cannot be applied: %w", h.name, err))}
	}
	return true, changed, err
}

func (r *request) patch(v *view, patch []byte) (changed bool, err error) {
	operations, err := jsonpatch.DecodePatch(patch)
	switch {
	case err != nil || len(operations) == 0:
		return false, err
	case v.object == nil:
		return false, errors.New("this operation has no object to modify")
	}
	document, err := json.Marshal(v.object)
	if err != nil {
		return false, err
	}
	if document, err = operations.Apply(document); err != nil {
		return false, err
	}
	return r.adopt(v, document, false)
}
