package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"wherry.dev/wherry/services/internal/service"
)

const (
	// dialTimeout is short because the gateways are on the same engine, where a stopped one's address is silent.
	dialTimeout = 500 * time.Millisecond
	acceptPause = 100 * time.Millisecond
)

// serve relays a listener's connections to a port of the gateways or, if that is empty, to their API.
func (b *balancer) serve(ctx context.Context, listener net.Listener, port string) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		switch client, err := listener.Accept(); {
		case err == nil:
			go b.relay(client, port)
		case !service.Pause(ctx, acceptPause):
			return
		default:
			slog.Warn("cannot accept a connection", "error", err)
		}
	}
}

func (b *balancer) relay(client net.Conn, port string) {
	defer client.Close()
	for _, g := range b.inOrder() {
		host, api, _ := net.SplitHostPort(g.address)
		if server, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(g.connections, "tcp", net.JoinHostPort(host, cmp.Or(port, api))); err == nil {
			join(g.connections, client, server)
			return
		}
	}
}

// join copies both ways until the server has finished, either side fails or ctx ends.
func join(ctx context.Context, client, server net.Conn) {
	hangUp := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var sending sync.WaitGroup
	sending.Go(func() {
		if _, err := io.Copy(server, client); err != nil {
			// The gateway may have refused a body, and its answer still be on the way.
			_ = server.SetReadDeadline(time.Now().Add(time.Second))
		}
		if half, ok := server.(*net.TCPConn); ok {
			_ = half.CloseWrite()
		}
	})
	_, _ = io.Copy(client, server)
	hangUp()
	sending.Wait()
}
