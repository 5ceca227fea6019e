package calls

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/node-agent/podnet"
)

// lastWriteTimeout is how long a pod has to take what the gateway sent before it hung up.
const lastWriteTimeout = 5 * time.Second

// relay carries a TCP connection until the pod or the gateway ends it.
func (a Answerer) relay(ctx context.Context, l line, call *wherryv1.ListenResponse) error {
	conn, err := a.dial(ctx, call)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Now().Add(lastWriteTimeout)) })
	go func() {
		defer conn.Close()
		// If a write fails, the reading below learns why.
		for message := range l.input {
			if tcp, ok := conn.(*net.TCPConn); ok && message.GetCloseStdin() {
				_ = tcp.CloseWrite()
			} else {
				_, _ = conn.Write(message.GetStdin())
			}
		}
	}()
	if err := l.accept(); err != nil {
		return err
	}
	// A reset is how many servers hang up, and kubectl would end all its forwarding on an error.
	if _, err := io.Copy(l.stdout(true), conn); !errors.Is(err, syscall.ECONNRESET) {
		return err
	}
	return nil
}

func (a Answerer) dial(ctx context.Context, call *wherryv1.ListenResponse) (net.Conn, error) {
	port := call.GetDial().GetPort()
	if port > math.MaxUint16 {
		return nil, fmt.Errorf("%d is not a port", port)
	}
	if text := call.GetDial().GetAddress(); text != "" {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil, err
		}
		return a.dialPod(ctx, netip.AddrPortFrom(address, uint16(port)))
	}
	found, err := a.Driver.Pod(ctx, types.UID(call.GetPodUid()))
	if err != nil {
		return nil, err
	}
	if !found.Sandbox.Running {
		return nil, errors.New("the pod is not running")
	}
	return podnet.DialInside(ctx, found.Sandbox.PID, uint16(port))
}
