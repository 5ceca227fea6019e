package h2

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

var errAnswered = errors.New("the request has been answered")

// stream is one request and its answer. The connection's lock guards it.
type stream struct {
	conn   *conn
	id     uint32
	cancel context.CancelFunc

	changed sync.Cond
	// closed says why nothing more can be read or written.
	closed                      error
	readDeadline, writeDeadline time.Time
	credit                      int
	incoming
}

// open starts a request's handler.
func (c *conn) open(f *http2.MetaHeadersFrame) {
	ctx, cancel := context.WithCancel(c.ctx)
	s := &stream{conn: c, id: f.StreamID, cancel: cancel, credit: c.streamCredit}
	s.changed.L = &c.mu
	handler := c.handler
	r, refused := requestOf(ctx, f)
	if refused != nil {
		handler = refused
	}
	r.RemoteAddr, r.TLS = c.client, &c.state
	s.expect(r, f.StreamEnded())
	c.streams[s.id], c.opened, c.accepted = s, s.id, s.id
	c.handlers++
	go s.run(handler, r)
}

func (s *stream) run(handler http.Handler, r *http.Request) {
	w := &response{stream: s, header: http.Header{}, headOnly: r.Method == http.MethodHead}
	returned := false
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			slog.Error("a request's handler has panicked", "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
		}
		s.finish(w, returned)
	}()
	handler.ServeHTTP(w, r)
	returned = true
}

// finish gives up the stream's place in the same step that ends the answer, on which the client may use it again.
func (s *stream) finish(w *response, returned bool) {
	c := s.conn
	c.mu.Lock()
	defer c.release()
	switch {
	case !returned || w.end() != nil:
		s.reset(http2.ErrCodeInternal, errAnswered)
	case !s.arrived:
		s.reset(http2.ErrCodeNo, errAnswered)
	default:
		s.close(errAnswered)
	}
	if c.handlers--; c.handlers == 0 {
		c.awaitRequest()
	}
}

func (s *stream) fault(code http2.ErrCode, reason string) error {
	return http2.StreamError{StreamID: s.id, Code: code, Cause: errors.New(reason)}
}

func (s *stream) reset(code http2.ErrCode, cause error) {
	if s.closed == nil {
		_ = s.conn.send().WriteRSTStream(s.id, code)
		s.close(cause)
	}
}

func (s *stream) close(cause error) {
	s.closed = cause
	delete(s.conn.streams, s.id)
	s.discard()
	s.cancel()
}

// await waits until ready. A deadline costs nothing, and has no effect, unless there is something to wait for.
func (s *stream) await(deadline *time.Time, ready func() bool) error {
	for s.closed == nil && !ready() {
		// What has been written so far may be what the client is waiting for.
		s.conn.flush()
		if deadline.IsZero() {
			s.changed.Wait()
			continue
		}
		left := time.Until(*deadline)
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		timer := time.AfterFunc(left, func() {
			s.conn.mu.Lock()
			defer s.conn.mu.Unlock()
			s.changed.Broadcast()
		})
		s.changed.Wait()
		timer.Stop()
	}
	return s.closed
}

func (s *stream) setDeadline(deadline *time.Time, to time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	*deadline = to
	s.changed.Broadcast()
	return nil
}
