package limits

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// TimeHeaders has server answer 408 to a request whose header is late, where net/http alone would
// hang up in silence. It returns the listener to serve TLS on.
func (l Limits) TimeHeaders(server *http.Server, listener net.Listener) net.Listener {
	server.ReadHeaderTimeout = l.Header
	body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Timeout","code":408,`+
		`"message":"the request's header did not arrive within %s"}`, l.Header)
	// A connection turns active once the attempt to read a header has ended, however it did.
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		secured, ok := conn.(*tls.Conn)
		if !ok || state != http.StateActive {
			return
		}
		if timed, ok := secured.NetConn().(*timedConn); ok && timed.late.Load() {
			_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
				"Retry-After: 1\r\nConnection: close\r\n\r\n%s", len(body), body)
			_ = conn.Close()
		}
	}
	return timedListener{listener}
}

type timedListener struct{ net.Listener }

func (l timedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &timedConn{Conn: conn}, nil
}

// timedConn knows whether a read has run out of time.
type timedConn struct {
	net.Conn
	// interrupted marks a deadline in the past, which is how net/http ends a read of its own.
	interrupted, late atomic.Bool
}

// NetConn returns the connection underneath.
func (c *timedConn) NetConn() net.Conn { return c.Conn }

func (c *timedConn) SetReadDeadline(deadline time.Time) error {
	c.interrupted.Store(!deadline.IsZero() && time.Since(deadline) > time.Hour)
	return c.Conn.SetReadDeadline(deadline)
}

func (c *timedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.late.Store(errors.Is(err, os.ErrDeadlineExceeded) && !c.interrupted.Load())
	return n, err
}
