package pipeline

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Record creates an Event or, if there is one of its name, counts that once more. An Event for a
// namespace that is going away is dropped, and so is one that a webhook or a policy denies, so that
// it cannot fail the write that it tells of.
func (tx *Tx) Record(target Target, event *corev1.Event) error {
	err := tx.record(target, event)
	if _, denied := errors.AsType[DeniedError](err); denied {
		return nil
	}
	return err
}

func (tx *Tx) record(target Target, event *corev1.Event) error {
	existing, err := tx.Get(target)
	if err != nil {
		return err
	}
	now := metav1.Now().Rfc3339Copy()
	if earlier, ok := existing.(*corev1.Event); ok {
		earlier.Count, earlier.LastTimestamp = earlier.Count+1, now
		_, err = tx.Update(target, earlier)
		return err
	}
	event.Count, event.FirstTimestamp, event.LastTimestamp = 1, now, now
	_, err = tx.Create(target, event)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
