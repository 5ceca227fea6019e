package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRefusals is how many invalid objects one answer lists.
const maxRefusals = 20

// badField is a 400 that blames one field.
func badField(path, message string) error {
	refusal := apierrors.NewBadRequest(message)
	refusal.ErrStatus.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: metav1.CauseTypeFieldValueInvalid, Field: path, Message: message}}}
	return refusal
}

func (it *item) prefix(field string) string { return it.Place(field) + ": " }

// locate adds to a refusal where in the file its first cause is.
func (it *item) locate(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	located := &apierrors.StatusError{ErrStatus: *refusal.ErrStatus.DeepCopy()}
	status, field := &located.ErrStatus, ""
	if status.Details != nil && len(status.Details.Causes) > 0 {
		field = status.Details.Causes[0].Field
	}
	status.Message = it.prefix(field) + status.Message
	if apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		status.Message += "; leave those fields out of the file, or take them over with force=true"
	}
	return located
}

// refusals gathers the invalid objects of a file, so that one answer lists every bad field.
type refusals struct {
	invalid []*apierrors.StatusError
	other   error
}

// add reports whether it is worth going on.
func (r *refusals) add(it *item, err error) bool {
	err = it.locate(err)
	refusal, _ := errors.AsType[*apierrors.StatusError](err)
	if !apierrors.IsInvalid(err) {
		r.other = err
		return false
	}
	r.invalid = append(r.invalid, refusal)
	return len(r.invalid) < maxRefusals
}

// err prefers the invalid objects, because a later refusal may only follow from them.
func (r *refusals) err() error {
	if len(r.invalid) == 0 {
		return r.other
	}
	if len(r.invalid) == 1 {
		return r.invalid[0]
	}
	all := &apierrors.StatusError{ErrStatus: r.invalid[0].ErrStatus}
	details := &metav1.StatusDetails{}
	var messages []string
	for _, refusal := range r.invalid {
		messages = append(messages, refusal.ErrStatus.Message)
		if own := refusal.ErrStatus.Details; own != nil {
			details.Causes = slices.Concat(details.Causes, own.Causes)
		}
	}
	all.ErrStatus.Details = details
	all.ErrStatus.Message = fmt.Sprintf("%d objects are invalid: %s", len(messages), strings.Join(messages, "; "))
	return all
}
