package podnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/vishvananda/netns"

	"wherry.dev/wherry/services/internal/network"
)

var dialer = net.Dialer{Timeout: 10 * time.Second}

// Dial connects to a pod on any node. It refuses every other address, or the right to edit an
// EndpointSlice would be a way to whatever the node can reach.
func Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if !isPodAddress(to.Addr()) {
		return nil, fmt.Errorf("%s is not a pod's address, and a node connects only to those, in %s", to.Addr(), network.Pods)
	}
	return dialer.DialContext(ctx, "tcp", to.String())
}

func isPodAddress(address netip.Addr) bool {
	return network.Pods.Contains(address) && address != nodeSide(netip.PrefixFrom(address, network.NodeBits).Masked())
}

// DialInside connects to a port on the loopback of process pid's network namespace.
func DialInside(ctx context.Context, pid int, port uint16) (net.Conn, error) {
	return dialInside(pid, func() (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, "tcp4", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			if conn, err := dialer.DialContext(ctx, "tcp6", fmt.Sprintf("[::1]:%d", port)); err == nil {
				return conn, nil
			}
		}
		return conn, err
	})
}

// dialInside runs dial on a thread in the namespace. With one address, a dialer makes its socket there.
func dialInside(pid int, dial func() (net.Conn, error)) (conn net.Conn, err error) {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return nil, fmt.Errorf("opening the sandbox's network namespace: %w", err)
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, err = dialFrom(namespace, dial)
	}()
	<-done
	return conn, err
}

// dialFrom needs a goroutine of its own: if its thread cannot be brought back, it ends with that.
func dialFrom(namespace netns.NsHandle, dial func() (net.Conn, error)) (net.Conn, error) {
	runtime.LockOSThread()
	own, err := netns.Get()
	if err != nil {
		return nil, fmt.Errorf("opening the node's network namespace: %w", err)
	}
	defer own.Close()
	if err := netns.Set(namespace); err != nil {
		return nil, fmt.Errorf("entering the sandbox's network namespace: %w", err)
	}
	defer func() {
		if netns.Set(own) == nil {
			runtime.UnlockOSThread()
		}
	}()
	return dial()
}
