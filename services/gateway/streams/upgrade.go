package streams

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// lingerTimeout is how long a client has to read the last of the output and hang up.
const lingerTimeout = 2 * time.Minute

// upgrade is a ResponseWriter that keeps hold of the connection which a protocol hijacks from it.
//
// The protocols close their connection as soon as they have written everything. But a closed
// socket answers the client's next ping with a reset, which destroys the output that a slow reader
// has not yet received. So here their Close only ends the writing, and the client hangs up first.
type upgrade struct {
	http.ResponseWriter
	// ctx ends when the client has gone, and release ends it. The connection closes with it.
	ctx     context.Context
	release context.CancelFunc
	conn    *halfClosing
}

func newUpgrade(ctx context.Context, w http.ResponseWriter) *upgrade {
	ctx, release := context.WithCancel(ctx)
	return &upgrade{ResponseWriter: w, ctx: ctx, release: release}
}

// Hijack implements http.Hijacker.
func (u *upgrade) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(u.ctx, func() { _ = conn.Close() })
	u.conn = &halfClosing{Conn: conn, reader: buffered.Reader, gone: u.release}
	return u.conn, bufio.NewReadWriter(bufio.NewReader(u.conn), bufio.NewWriter(conn)), nil
}

// finish lets the protocol say its last words, and waits for the client to hang up.
func (u *upgrade) finish(lastWords func()) {
	u.conn.finished.Store(true)
	lastWords()
	_ = u.conn.Close()
	_ = u.conn.SetReadDeadline(time.Now().Add(lingerTimeout))
	u.conn.reading.Lock()
	defer u.conn.reading.Unlock()
	_, _ = io.Copy(io.Discard, u.conn.reader)
}

// halfClosing is the connection as a protocol sees it.
type halfClosing struct {
	net.Conn
	gone   func()
	closed atomic.Bool
	// finished is set once the last output is written. A protocol that closes before then does
	// so because the client asked it to, or broke its rules.
	finished atomic.Bool

	reading sync.Mutex
	reader  *bufio.Reader
}

func (c *halfClosing) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.closed.Load() {
		return 0, io.EOF
	}
	n, err := c.reader.Read(p)
	if err != nil {
		c.gone()
		return n, io.EOF // How the client left is nothing for a protocol to log.
	}
	return n, nil
}

func (c *halfClosing) Close() error {
	if !c.finished.Load() {
		c.gone()
		return nil
	}
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok && !c.closed.Swap(true) {
		return conn.CloseWrite()
	}
	return nil
}
