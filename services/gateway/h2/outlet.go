package h2

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// maxBacklog is how much a client may leave unread before it is no longer listened to. Handlers wait for an
// empty backlog, so it takes a flood of what HTTP/2 or TLS must answer to come near this.
const maxBacklog = 1 << 20

type outlets struct{ net.Listener }

func (l outlets) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	o := &outlet{Conn: accepted}
	o.shrunk.L = &o.mu
	o.socket, err = accepted.(syscall.Conn).SyscallConn()
	return o, err
}

func outletOf(c net.Conn) *outlet {
	if o, ok := c.(*outlet); ok {
		return o
	}
	return outletOf(c.(interface{ NetConn() net.Conn }).NetConn())
}

// outlet lies under TLS. Once HTTP/2 has taken it over, a write never waits: what the socket has no room for
// is kept, and sent in the background. So a handler can give up on a slow client without tearing a TLS record.
type outlet struct {
	net.Conn
	socket syscall.RawConn
	// cleared is nil until the takeover. It is called whenever a backlog has been sent.
	cleared func()

	mu      sync.Mutex
	backlog []byte
	shrunk  sync.Cond
}

// SetWriteDeadline keeps TLS, which sets one in the past after its last record, from cutting a backlog short.
func (o *outlet) SetWriteDeadline(deadline time.Time) error {
	if o.isTakenOver() {
		return nil
	}
	return o.Conn.SetWriteDeadline(deadline)
}

func (o *outlet) takeOver(cleared func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cleared = cleared
}

func (o *outlet) isTakenOver() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cleared != nil
}

func (o *outlet) Write(p []byte) (int, error) {
	if !o.isTakenOver() {
		return o.Conn.Write(p)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.backlog) > 0 {
		o.backlog = append(o.backlog, p...)
		return len(p), nil
	}
	sent, err := o.offer(p)
	if err != nil {
		return 0, err
	}
	if sent < len(p) {
		o.backlog = append(o.backlog, p[sent:]...)
		go o.drain()
	}
	return len(p), nil
}

// offer writes as much as the socket takes at once.
func (o *outlet) offer(p []byte) (sent int, err error) {
	if closed := o.socket.Write(func(fd uintptr) bool {
		sent, err = syscall.Write(int(fd), p)
		return true
	}); closed != nil {
		return 0, closed
	}
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		return 0, nil
	}
	return sent, err
}

func (o *outlet) drain() {
	defer o.cleared()
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		next := o.backlog
		o.mu.Unlock()
		_, err := o.Conn.Write(next)
		o.mu.Lock()
		if o.backlog = o.backlog[len(next):]; err != nil {
			// Nothing may follow a gap.
			_ = o.Close()
			break
		}
		o.shrunk.Broadcast()
	}
	o.backlog = nil
	o.shrunk.Broadcast()
}

func (o *outlet) clogged() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.backlog) > 0
}

// Read first waits for a backlog that is too large to shrink. Closing the connection empties it.
func (o *outlet) Read(p []byte) (int, error) {
	o.mu.Lock()
	for len(o.backlog) > maxBacklog {
		o.shrunk.Wait()
	}
	o.mu.Unlock()
	return o.Conn.Read(p)
}
