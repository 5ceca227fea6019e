package calls

import (
	"bytes"
	"context"
	"io"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// line is the stream of one call. Only one goroutine sends on it.
type line struct {
	stream wherryv1.StreamService_CarryClient
	// input is what the user sends. It is closed when the gateway hangs up.
	input chan *wherryv1.CarryResponse
}

func (l line) listen(ctx context.Context) {
	defer close(l.input)
	for {
		message, err := l.stream.Recv()
		if err != nil {
			return
		}
		select {
		case l.input <- message:
		case <-ctx.Done():
			return
		}
	}
}

func (l line) accept() error {
	return l.stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Started{Started: true}})
}

func (l line) stdout(wanted bool) io.Writer {
	return output{l, wanted, func(data []byte) *wherryv1.CarryRequest {
		return &wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Stdout{Stdout: data}}
	}}
}

func (l line) stderr(wanted bool) io.Writer {
	return output{l, wanted, func(data []byte) *wherryv1.CarryRequest {
		return &wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Stderr{Stderr: data}}
	}}
}

type output struct {
	line
	wanted bool
	frame  func([]byte) *wherryv1.CarryRequest
}

func (o output) Write(data []byte) (int, error) {
	if o.wanted && len(data) > 0 {
		// gRPC may still hold a message after Send has returned.
		if err := o.stream.Send(o.frame(bytes.Clone(data))); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
