// Package cork sends an answer's header and body in one write. Go's HTTP/2 server flushes each by
// itself, and the second write, with the client's second waking, is a tenth of a small request's cost.
package cork

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// largest is the size of body past which one write more is of no account.
	largest = 16 << 10
	// patience is how long bytes wait for a body that does not come, as when its stream has been reset.
	patience = 10 * time.Millisecond
)

// Listener accepts connections that can be corked.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted}, nil
}

type connKey struct{}

// ConnContext is for an http.Server that serves on a Listener, through any layers that have a NetConn.
func ConnContext(ctx context.Context, c net.Conn) context.Context {
	if layer, ok := c.(interface{ NetConn() net.Conn }); ok {
		return ConnContext(ctx, layer.NetConn())
	}
	return context.WithValue(ctx, connKey{}, c)
}

// Expect says that a body of size bytes is about to be written on the connection of ctx. Until that many
// have been, there must be more to come, so writes are held back for it.
func Expect(ctx context.Context, size int) {
	if c, ok := ctx.Value(connKey{}).(*conn); ok && size <= largest {
		c.expected.Store(int64(size))
	}
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

type conn struct {
	net.Conn
	// expected is apart from the lock, which a write to a slow client holds.
	expected atomic.Int64

	mu      sync.Mutex
	held    *bytes.Buffer
	overdue *time.Timer
}

func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := c.expected.Add(-int64(len(p))) > 0
	if !more && c.held == nil {
		return c.Conn.Write(p)
	}
	if c.held == nil {
		c.held, _ = buffers.Get().(*bytes.Buffer)
		c.overdue = time.AfterFunc(patience, c.giveUp)
	}
	if c.held.Write(p); more && c.held.Len() < largest {
		return len(p), nil
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *conn) giveUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected.Store(0)
	// The writer was told that these bytes had gone, so nothing may follow a part of them.
	if c.held != nil && c.flush() != nil {
		_ = c.Close()
	}
}

func (c *conn) flush() error {
	c.overdue.Stop()
	_, err := c.Conn.Write(c.held.Bytes())
	c.held.Reset()
	buffers.Put(c.held)
	c.held = nil
	return err
}
