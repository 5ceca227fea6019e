package streams

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// ErrNoAgent says that a gateway has no way to any pod.
var ErrNoAgent = errors.New("no node's agent is connected to this gateway")

// tunnel is a TCP connection that an agent holds for the gateway.
type tunnel struct {
	node   string
	stream carrier
	close  context.CancelFunc
}

// openTunnel returns once the agent has connected. ctx bounds only that.
func (h *Hub) openTunnel(ctx context.Context, node, podUID string, to *wherryv1.Dial) (_ *tunnel, err error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	defer func() {
		if err != nil {
			end()
		}
	}()
	stream, err := h.dial(life, node, &wherryv1.ListenResponse{PodUid: podUID, Call: &wherryv1.ListenResponse_Dial{Dial: to}})
	if err != nil {
		return nil, err
	}
	first, err := stream.Recv()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, notConnected(node)
	case !first.GetStarted():
		return nil, errors.New(first.GetResult().GetError())
	}
	return &tunnel{node, stream, end}, nil
}

// send passes on all that from has, and then its end.
func (t *tunnel) send(from io.Reader) { (&input{stream: t.stream}).copyStdin(from) }

// receive passes on what the pod sends, until either side hangs up.
func (t *tunnel) receive(to io.Writer) error {
	for {
		frame, err := t.stream.Recv()
		if err != nil {
			return unreachable(t.node, "went away while it carried the connection")
		}
		if result := frame.GetResult(); result.GetError() != "" {
			return errors.New(result.GetError())
		} else if result != nil {
			return nil
		}
		if _, err := to.Write(frame.GetStdout()); err != nil {
			break
		}
	}
	return nil
}

// Dial connects to a pod's address through the agent of its node. Without that one any other will
// do, since every node has a route to every pod.
func (h *Hub) Dial(ctx context.Context, node string, to netip.AddrPort) (net.Conn, error) {
	node, ok := h.nearest(node)
	if !ok {
		return nil, ErrNoAgent
	}
	t, err := h.openTunnel(ctx, node, "", &wherryv1.Dial{Address: to.Addr().String(), Port: uint32(to.Port())})
	if err != nil {
		return nil, err
	}
	// The pipe supplies the deadlines that a gRPC stream lacks.
	near, far := net.Pipe()
	go func() {
		defer t.close()
		t.send(far)
	}()
	go func() {
		defer t.close()
		defer far.Close()
		_ = t.receive(far) // The caller sees the connection end, as it would any other.
	}()
	return near, nil
}

func (h *Hub) nearest(node string) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners[node] != nil {
		return node, true
	}
	for other := range h.listeners {
		return other, true
	}
	return "", false
}
