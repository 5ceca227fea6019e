package rest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/store"
)

var errNoSuchPath = failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")

func failure(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message, Details: &metav1.StatusDetails{},
	}}
}

func wrongMethod(r *http.Request) error {
	return failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed,
		fmt.Sprintf("the server does not allow this method on the requested resource: %s %s", r.Method, r.URL.Path))
}

// statusOf returns what a client is told of an error.
func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case ok:
	case errors.Is(err, store.ErrUnknownOutcome):
		// With no Retry-After, because clients repeat a request that has one.
		known = apierrors.NewTimeoutError(store.ErrUnknownOutcome.Error(), 0)
	case errors.Is(err, store.ErrUnavailable):
		known = failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "the database is unavailable, and nothing was stored; the gateway's log says why")
		known.ErrStatus.Details.RetryAfterSeconds = 1
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		known = apierrors.NewTimeoutError("the request ended before it was answered", 0)
	default:
		slog.Error("a request failed", "error", err)
		known = apierrors.NewInternalError(err)
	}
	status := known.ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	audit.Refuse(r.Context(), *status)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	f, err := negotiate(r, nil)
	if err != nil {
		f.media = codec.JSON
	}
	if err := send(w, r, f.media, int(status.Code), status); err != nil {
		slog.Error("could not encode a refusal", "error", err)
	}
}

// recoverPanics turns a fault in the gateway into a 500 that names the request.
func recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			if cause != nil {
				slog.Error("a request made the gateway panic", "method", r.Method, "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
				refuse(w, r, apierrors.NewInternalError(errors.New("the gateway has a fault, and its log has the details")))
			}
		}()
		next.ServeHTTP(w, r)
	})
}
