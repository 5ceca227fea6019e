package past

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/store"
)

// Missing returns a 404 for something other than an object.
func Missing(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: fmt.Sprintf(format, args...),
	}}
}

// Expired returns a 410 that says that something is older than the log, and how far back that goes.
func Expired(ctx context.Context, log *store.Store, what string) error {
	extent, err := log.Extent(ctx)
	if err != nil {
		return err
	}
	reach := fmt.Sprintf("goes back to revision %d, of %s", extent.Floor+1, extent.Since.UTC().Format(time.RFC3339))
	if extent.Since.IsZero() {
		reach = fmt.Sprintf("has been emptied and goes back to revision %d only", extent.Floor)
	}
	return apierrors.NewResourceExpired(fmt.Sprintf("%s is older than the log, which %s", what, reach))
}

func notYet(revision int64, head store.Head) error {
	return Missing("there is no revision %d yet: the latest is %d", revision, head.Revision)
}

// Change returns the change with a revision, or says why the log does not have it.
func Change(ctx context.Context, log *store.Store, revision int64) (store.Change, error) {
	change, found, err := log.Change(ctx, revision)
	if found || err != nil {
		return change, err
	}
	switch head, err := log.Head(ctx); {
	case err != nil:
		return change, err
	case revision > head.Revision:
		return change, notYet(revision, head)
	case revision > head.Floor:
		return change, apierrors.NewResourceExpired(fmt.Sprintf("revision %d changed a Lease, and such changes are kept for minutes only", revision))
	}
	return change, Expired(ctx, log, fmt.Sprintf("revision %d", revision))
}
