package streams

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// tailBytes bounds what Tail keeps, since one line of a log can be of any length.
const tailBytes = 64 << 10

// Inspect asks a node's agent what its pods listen on, and which builds some images are.
func (h *Hub) Inspect(ctx context.Context, node string, asked *wherryv1.Inspect) (*wherryv1.Inspection, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := h.dial(ctx, node, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_Inspect{Inspect: asked}})
	if err != nil {
		return nil, err
	}
	answer, err := stream.Recv()
	switch {
	case err != nil:
		return nil, unreachable(node, "did not finish inspecting")
	case answer.GetInspection() == nil:
		return nil, errors.New(answer.GetResult().GetError())
	}
	return answer.GetInspection(), nil
}

// Tail returns the last lines of a container's log, or of its previous run's.
func (h *Hub) Tail(ctx context.Context, pod *corev1.Pod, container string, previous bool, lines int64) (string, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := h.dial(ctx, pod.Spec.NodeName, &wherryv1.ListenResponse{
		PodUid: string(pod.UID), Container: container,
		Call: &wherryv1.ListenResponse_Logs{Logs: &wherryv1.Logs{Previous: previous, TailLines: &lines}},
	})
	if err != nil {
		return "", err
	}
	var text []byte
	for {
		frame, err := stream.Recv()
		switch {
		case err != nil:
			return "", unreachable(pod.Spec.NodeName, "did not finish the log")
		case frame.GetResult().GetError() != "":
			return "", errors.New(frame.GetResult().GetError())
		case frame.GetResult() != nil:
			return strings.ToValidUTF8(string(text), "\uFFFD"), nil
		}
		text = append(append(text, frame.GetStdout()...), frame.GetStderr()...)
		text = text[max(0, len(text)-tailBytes):]
	}
}
