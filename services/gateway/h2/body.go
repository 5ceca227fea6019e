package h2

import (
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// incoming is the state of a request's body.
type incoming struct {
	window window
	unread []byte
	// due is how much of the Content-Length has yet to come, or negative if there is none.
	due int64
	// arrived says that the client has sent everything, and unwanted that the handler will read no more.
	arrived, unwanted bool
	// hesitant says that the client waits for a 100 before it sends the body.
	hesitant bool
}

func (s *stream) expect(r *http.Request, arrived bool) {
	s.incoming = incoming{window: window{open: windowSize}, due: r.ContentLength, arrived: arrived}
	if strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		s.hesitant = true
		r.Header.Del("Expect")
	}
	if r.Body = http.NoBody; !arrived {
		r.Body = body{s}
	}
}

func (s *stream) receive(data []byte, last bool) error {
	if s.due >= 0 {
		if s.due -= int64(len(data)); s.due < 0 || last && s.due > 0 {
			return s.fault(http2.ErrCodeProtocol, "the body is not as long as its Content-Length says")
		}
	}
	if !s.unwanted {
		s.unread = append(s.unread, data...)
	}
	s.arrived = last
	s.changed.Broadcast()
	return nil
}

// free makes room in the stream's window, if more may come.
func (s *stream) free(size int) {
	if !s.arrived && !s.unwanted {
		s.conn.free(&s.window, s.id, size)
	}
}

// discard keeps a body that nobody will read from holding up the connection's other requests.
func (s *stream) discard() {
	s.conn.free(&s.conn.window, 0, len(s.unread))
	s.unread, s.unwanted = nil, true
	s.changed.Broadcast()
}

// body may be read while the answer is being written, and after.
type body struct{ *stream }

func (b body) Read(p []byte) (int, error) {
	c := b.conn
	c.mu.Lock()
	defer c.release()
	if b.hesitant && b.closed == nil {
		b.hesitant = false
		b.writeFields([]hpack.HeaderField{statusField(http.StatusContinue)}, false)
	}
	if err := b.await(&b.readDeadline, func() bool { return len(b.unread) > 0 || b.arrived || b.unwanted }); err != nil {
		return 0, err
	}
	if b.unwanted {
		return 0, http.ErrBodyReadAfterClose
	}
	if len(b.unread) == 0 {
		return 0, io.EOF
	}
	size := copy(p, b.unread)
	if b.unread = b.unread[size:]; len(b.unread) == 0 {
		b.unread = nil
	}
	b.free(size)
	c.free(&c.window, 0, size)
	return size, nil
}

func (b body) Close() error {
	b.conn.mu.Lock()
	defer b.conn.release()
	b.discard()
	return nil
}
