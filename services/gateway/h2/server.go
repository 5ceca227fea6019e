// Package h2 serves HTTP/2 for an http.Server. A handler writes to the socket from its own goroutine, and a
// small answer leaves in one write. net/http's server passes each frame through two more goroutines, which
// costs more than the frame does. Frames and header compression are those of x/net.
//
// There is no server push, priorities are ignored, and a request's trailers are dropped.
package h2

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"golang.org/x/net/http2"
)

// Install has server use this package, and returns the listener to serve TLS on. Any layer put over that must
// have a NetConn, and what sockets accepts must be a syscall.Conn. Of the server's settings, HTTP/2 keeps only to
// IdleTimeout, and to ReadHeaderTimeout for the preface.
func Install(server *http.Server, sockets net.Listener) net.Listener {
	open := &conns{all: map[*conn]struct{}{}}
	server.RegisterOnShutdown(open.dismiss)
	server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){http2.NextProtoTLS: open.serve}
	return outlets{sockets}
}

// conns are those of one server.
type conns struct {
	mu        sync.Mutex
	all       map[*conn]struct{}
	dismissed bool
}

func (cs *conns) serve(server *http.Server, secured *tls.Conn, handler http.Handler) {
	c := newConn(server, secured, handler)
	cs.add(c)
	defer cs.remove(c)
	cause := c.serve()
	slog.Debug("an HTTP/2 connection has ended", "client", c.client, "cause", cause)
}

func (cs *conns) add(c *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.all[c] = struct{}{}
	if cs.dismissed {
		c.dismiss()
	}
}

func (cs *conns) remove(c *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.all, c)
}

func (cs *conns) dismiss() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.dismissed = true
	for c := range cs.all {
		c.dismiss()
	}
}
