package h2

import (
	"bytes"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// maxPayload makes a frame with its header fill one TLS record.
const maxPayload = 16<<10 - 9

// batch is the frames that leave in one write. Writing a frame to it cannot fail.
type batch struct {
	bytes.Buffer
	frames *http2.Framer
}

// Connections share their batches, so that an idle one holds none, and one event's way to many stays in the cache.
var batches = sync.Pool{New: func() any {
	b := new(batch)
	b.frames = http2.NewFramer(b, nil)
	return b
}}

// send returns where to write frames, which leave when the lock is released.
func (c *conn) send() *http2.Framer {
	if c.unsent == nil {
		c.unsent = batches.Get().(*batch)
	}
	return c.unsent.frames
}

func (c *conn) release() {
	c.flush()
	c.mu.Unlock()
}

func (c *conn) flush() {
	if c.unsent == nil {
		return
	}
	if !c.ended {
		if _, err := c.secured.Write(c.unsent.Bytes()); err != nil {
			// The reader will find it closed, and tell the streams.
			_ = c.outlet.Close()
		}
	}
	c.unsent.Reset()
	batches.Put(c.unsent)
	c.unsent = nil
}

// sendFields sends a header or a trailer, which flow control does not hold back.
func (s *stream) sendFields(fields []hpack.HeaderField, last bool) error {
	if err := s.awaitRoom(0); err != nil {
		return err
	}
	s.writeFields(fields, last)
	return nil
}

func (s *stream) writeFields(fields []hpack.HeaderField, last bool) {
	c := s.conn
	for _, field := range fields {
		_ = c.encoder.WriteField(field)
	}
	first := c.encoded.Next(maxPayload)
	_ = c.send().WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: first, EndHeaders: c.encoded.Len() == 0, EndStream: last})
	for c.encoded.Len() > 0 {
		next := c.encoded.Next(maxPayload)
		_ = c.send().WriteContinuation(s.id, c.encoded.Len() == 0, next)
	}
}

// sendData sends up to maxPayload bytes, as fast as the client allows.
func (s *stream) sendData(data []byte, last bool) error {
	c := s.conn
	for {
		if err := s.awaitRoom(len(data)); err != nil {
			return err
		}
		size := s.share(len(data), c.credit)
		s.credit, c.credit = s.credit-size, c.credit-size
		_ = c.send().WriteData(s.id, last && size == len(data), data[:size])
		if data = data[size:]; len(data) == 0 {
			return nil
		}
	}
}

// share returns how many of size bytes the stream may send, out of the connection's credit.
func (s *stream) share(size, credit int) int { return max(0, min(size, s.credit, credit)) }

// awaitRoom returns once the socket has room, and some of size bytes, if there are any, may be sent.
func (s *stream) awaitRoom(size int) error {
	c := s.conn
	ready := func() bool { return (size == 0 || s.share(size, c.credit) > 0) && !c.outlet.clogged() }
	if s.closed != nil || ready() {
		return s.closed
	}
	c.blocked[s] = size
	err := s.await(&s.writeDeadline, ready)
	delete(c.blocked, s)
	if err != nil {
		s.reset(http2.ErrCodeCancel, err)
		// It may have been woken for credit that another can use.
		c.wakeWriters()
	}
	return err
}

// wakeWriters wakes only as many as there is credit for, so that a small frame cannot cause much work.
func (c *conn) wakeWriters() {
	if len(c.blocked) == 0 || c.ended || c.outlet.clogged() {
		return
	}
	credit := c.credit
	for s, size := range c.blocked {
		if share := s.share(size, credit); share > 0 || size == 0 {
			credit -= share
			s.changed.Broadcast()
		}
	}
}
