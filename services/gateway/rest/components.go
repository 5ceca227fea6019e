package rest

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// components runs the checks behind ComponentStatus.
func (c *call) components() error {
	if err := c.Authorizer.AuthorizeRequest(c.user, c.r); err != nil {
		return err
	}
	options, selection, err := c.selection()
	if err != nil {
		return err
	}
	if options.Watch {
		return apierrors.NewMethodNotSupported(c.target.Kind.GroupResource(), "watch")
	}
	var found []kinds.Object
	for _, check := range c.Components {
		status, _ := kinds.ComponentStatus.New().(*corev1.ComponentStatus)
		status.Name = check.Name
		if selection.Fields.Matches(replica.SelectableFields(selection.Kind, status)) && (selection.Labels == nil || selection.Labels.Matches(labels.Set{})) {
			status.Conditions = []corev1.ComponentCondition{healthOf(c.r.Context(), check)}
			found = append(found, status)
		}
	}
	if c.target.Name == "" {
		return c.answerList(found, metav1.ListMeta{})
	}
	if len(found) == 0 {
		return apierrors.NewNotFound(c.target.Kind.GroupResource(), c.target.Name)
	}
	return c.answer(http.StatusOK, found[0])
}

func healthOf(ctx context.Context, check Check) corev1.ComponentCondition {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := check.Run(ctx); err != nil {
		return corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionFalse, Error: err.Error()}
	}
	return corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: "ok"}
}
