package streams

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	"k8s.io/utils/ptr"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// Logs answers a request for a pod's log. If it returns an error, that is a Kubernetes status
// error and nothing has been written. A log that breaks off aborts the response with
// http.ErrAbortHandler, so that the reader does not take it for whole.
func (h *Hub) Logs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) error {
	options, err := parseLogOptions(r.URL.Query())
	if err != nil {
		return err
	}
	if faults := validateLogOptions(options); len(faults) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, pod.Name, faults)
	}
	container, err := chooseContainer(pod, options.Container)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if err := checkHasLog(pod, container, options.Previous); err != nil {
		return err
	}

	ctx, end := context.WithCancel(r.Context())
	defer end()
	stream, err := h.dial(ctx, pod.Spec.NodeName, &wherryv1.ListenResponse{
		PodUid:    string(pod.UID),
		Container: container,
		Call:      &wherryv1.ListenResponse_Logs{Logs: logsCall(options, time.Now())},
	})
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return notConnected(pod.Spec.NodeName)
	}
	if !first.GetStarted() {
		return apierrors.NewBadRequest(first.GetResult().GetError())
	}
	limit := ptr.Deref(options.LimitBytes, math.MaxInt64)
	if wsstream.IsWebSocketRequest(r) {
		sendOverWebSocket(w, r, end, func(to io.Writer) { copyLog(to, func() error { return nil }, stream, limit) })
		return nil
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if whole := copyLog(w, http.NewResponseController(w).Flush, stream, limit); !whole && ctx.Err() == nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

// copyLog writes at most limit bytes. It reports false if the node failed before the log's end.
func copyLog(w io.Writer, flush func() error, stream carrier, limit int64) bool {
	for limit > 0 {
		_ = flush() // If the reader has gone, the next write or the context says so.
		frame, err := stream.Recv()
		if err != nil {
			return false
		}
		if result := frame.GetResult(); result != nil {
			return result.GetError() == ""
		}
		text := frame.GetStdout()
		if text == nil {
			text = frame.GetStderr()
		}
		written, err := w.Write(text[:min(int64(len(text)), limit)])
		if err != nil {
			break
		}
		limit -= int64(written)
	}
	return true
}

func parseLogOptions(query url.Values) (*corev1.PodLogOptions, error) {
	options := &corev1.PodLogOptions{
		Container:  query.Get("container"),
		Follow:     flag(query, "follow"),
		Previous:   flag(query, "previous"),
		Timestamps: flag(query, "timestamps"),
	}
	var err error
	if options.SinceSeconds, err = number(query, "sinceSeconds"); err != nil {
		return nil, err
	}
	if options.TailLines, err = number(query, "tailLines"); err != nil {
		return nil, err
	}
	if options.LimitBytes, err = number(query, "limitBytes"); err != nil {
		return nil, err
	}
	if text := query.Get("sinceTime"); text != "" {
		since, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return nil, badRequest("sinceTime must be a time like 2026-01-02T15:04:05Z, not %q", text)
		}
		options.SinceTime = &metav1.Time{Time: since}
	}
	return options, nil
}

func validateLogOptions(options *corev1.PodLogOptions) (faults field.ErrorList) {
	if lines := ptr.Deref(options.TailLines, 0); lines < 0 {
		faults = append(faults, field.Invalid(field.NewPath("tailLines"), lines, "must be greater than or equal to 0"))
	}
	if limit := ptr.Deref(options.LimitBytes, 1); limit < 1 {
		faults = append(faults, field.Invalid(field.NewPath("limitBytes"), limit, "must be greater than 0"))
	}
	if options.SinceSeconds != nil && options.SinceTime != nil {
		faults = append(faults, field.Forbidden(field.NewPath(""), "at most one of `sinceTime` or `sinceSeconds` may be specified"))
	} else if seconds := ptr.Deref(options.SinceSeconds, 1); seconds < 1 {
		faults = append(faults, field.Invalid(field.NewPath("sinceSeconds"), seconds, "must be greater than 0"))
	}
	return faults
}

func logsCall(options *corev1.PodLogOptions, now time.Time) *wherryv1.Logs {
	logs := &wherryv1.Logs{Follow: options.Follow, Previous: options.Previous, Timestamps: options.Timestamps, TailLines: options.TailLines}
	switch {
	case options.SinceTime != nil:
		logs.Since = timestamppb.New(options.SinceTime.Time)
	case options.SinceSeconds != nil && *options.SinceSeconds < now.Unix():
		logs.Since = timestamppb.New(now.Add(-time.Duration(*options.SinceSeconds) * time.Second))
	}
	return logs
}

// checkHasLog refuses a container that has not run. One that waits to run again has its last log.
func checkHasLog(pod *corev1.Pod, container string, previous bool) error {
	status := statusOf(pod, container)
	switch {
	case status.LastTerminationState.Terminated != nil:
		return nil
	case previous:
		return badRequest("previous terminated container %q in pod %q not found", container, pod.Name)
	case status.State.Running != nil || status.State.Terminated != nil:
		return nil
	}
	reason := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{Reason: "ContainerCreating"}).Reason
	switch reason {
	case "ErrImagePull":
		reason = "image can't be pulled"
	case "ImagePullBackOff":
		reason = "trying and failing to pull image"
	}
	return badRequest("container %q in pod %q is waiting to start: %s", container, pod.Name, reason)
}
