package streams

import (
	"context"
	"errors"
	"io"
	"sync"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// ReadVolume writes the tar archive of a claim's volume.
func (h *Hub) ReadVolume(ctx context.Context, node, handle string, to io.Writer) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stream, err := h.dial(ctx, node, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_CopyVolume{CopyVolume: &wherryv1.CopyVolume{Handle: handle}}})
	if err != nil {
		return err
	}
	_, err = finishCopy(node, stream, to)
	return err
}

// WriteVolume makes a claim's volume from a tar archive of a size, unless it exists.
func (h *Hub) WriteVolume(ctx context.Context, node, handle string, from io.ReadCloser, size int64) (made bool, err error) {
	ctx, end := context.WithCancel(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer from.Close()
	defer end()
	stream, err := h.dial(ctx, node, &wherryv1.ListenResponse{Call: &wherryv1.ListenResponse_CopyVolume{CopyVolume: &wherryv1.CopyVolume{Handle: handle, RestoreBytes: size}}})
	if err != nil {
		return false, err
	}
	sending.Go(func() { (&input{stream: stream}).copyStdin(from) })
	result, err := finishCopy(node, stream, io.Discard)
	return result.GetExitCode() == 0, err
}

func finishCopy(node string, stream carrier, to io.Writer) (*wherryv1.Result, error) {
	for {
		frame, err := stream.Recv()
		if err != nil {
			return nil, unreachable(node, "went away while it copied the volume")
		}
		if result := frame.GetResult(); result.GetError() != "" {
			return nil, errors.New(result.GetError())
		} else if result != nil {
			return result, nil
		}
		if _, err := to.Write(frame.GetStdout()); err != nil {
			return nil, err
		}
	}
}
