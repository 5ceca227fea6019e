package streams

import (
	"context"
	"errors"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// Measure asks a node's agent for figures.
func (h *Hub) Measure(ctx context.Context, node string, asked *wherryv1.Measure) (*wherryv1.Usage, error) {
	// The end of ctx ends the stream too, and with it the wait for the answer.
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := h.dial(ctx, node, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_Measure{Measure: asked}})
	if err != nil {
		return nil, err
	}
	answer, err := stream.Recv()
	switch {
	case err != nil:
		return nil, unreachable(node, "did not finish measuring")
	case answer.GetUsage() == nil:
		return nil, errors.New(answer.GetResult().GetError())
	}
	return answer.GetUsage(), nil
}
