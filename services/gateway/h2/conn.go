package h2

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// maxStreams bounds a connection's handlers. One whose stream has been reset counts until it returns.
	maxStreams     = 1000
	maxHeaderBytes = http.DefaultMaxHeaderBytes
	// linger is how long a client has to hang up first. Closing on data that is still arriving would
	// reset the connection, and lose the last answers.
	linger = time.Second
	// lastWords is how long it has to read what is left of them.
	lastWords = 30 * time.Second

	// These are what the protocol starts with.
	firstWindow    = 1<<16 - 1
	firstTableSize = 4096
	firstFrameSize = 16 << 10
)

var errDisconnected = errors.New("the client has disconnected")

// conn is one connection. One goroutine reads it, and whoever holds its lock writes to it, which never waits.
type conn struct {
	server  *http.Server
	handler http.Handler
	secured *tls.Conn
	outlet  *outlet
	frames  *http2.Framer
	// ctx, client and state are shared by all requests.
	ctx    context.Context
	client string
	state  tls.ConnectionState

	mu      sync.Mutex
	streams map[uint32]*stream
	// blocked has the size of what each stream is waiting to send.
	blocked  map[*stream]int
	handlers int
	idle     *time.Timer
	// opened is the last stream that the client began, and accepted the last that reached a handler.
	opened, accepted uint32
	// credit is how much the client will take, and streamCredit what it allows a new stream.
	credit, streamCredit int
	window               window
	encoder              *hpack.Encoder
	encoded              bytes.Buffer
	unsent               *batch
	// A connection that is leaving takes no more requests, and one that has ended sends nothing more.
	leaving, ended bool
}

func newConn(server *http.Server, secured *tls.Conn, handler http.Handler) *conn {
	c := &conn{
		server: server, handler: handler, secured: secured, outlet: outletOf(secured), frames: http2.NewFramer(nil, secured),
		client: secured.RemoteAddr().String(), state: secured.ConnectionState(),
		streams: map[uint32]*stream{}, blocked: map[*stream]int{},
		credit: firstWindow, streamCredit: firstWindow, window: window{open: windowSize},
	}
	c.ctx = context.WithValue(context.WithValue(context.Background(), http.ServerContextKey, server), http.LocalAddrContextKey, secured.LocalAddr())
	c.frames.ReadMetaHeaders, c.frames.MaxHeaderListSize = hpack.NewDecoder(firstTableSize, nil), maxHeaderBytes
	c.frames.SetMaxReadFrameSize(firstFrameSize)
	c.encoder = hpack.NewEncoder(&c.encoded)
	c.outlet.takeOver(c.onCleared)

	c.mu.Lock()
	defer c.release()
	if server.ReadHeaderTimeout > 0 {
		_ = secured.SetReadDeadline(time.Now().Add(server.ReadHeaderTimeout))
	}
	_ = c.send().WriteSettings(
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderBytes},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: windowSize})
	_ = c.send().WriteWindowUpdate(0, windowSize-firstWindow)
	c.awaitRequest()
	return c
}

// serve returns why the connection has ended.
func (c *conn) serve() error {
	defer c.hangUp(nil)
	err := c.readPreface()
	for err == nil {
		err = c.readFrame()
	}
	if errors.Is(err, http2.ErrFrameTooLarge) {
		err = violation{http2.ErrCodeFrameSize, fmt.Sprintf("a frame may hold %d bytes", firstFrameSize)}
	} else if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		err = violation{http2.ErrCode(code), fmt.Sprint(cmp.Or(c.frames.ErrorDetail(), err))}
	}
	if fault, ok := errors.AsType[violation](err); ok {
		c.hangUp(&fault)
		_, _ = io.Copy(io.Discard, c.secured)
	}
	return err
}

func (c *conn) readPreface() error {
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(c.secured, preface); err != nil {
		return err
	}
	if string(preface) != http2.ClientPreface {
		return violation{http2.ErrCodeProtocol, "the connection does not begin with the preface of HTTP/2"}
	}
	first, err := c.frames.ReadFrame()
	if err != nil {
		return err
	}
	settings, ok := first.(*http2.SettingsFrame)
	if !ok || settings.IsAck() {
		return violation{http2.ErrCodeProtocol, "the first frame must be SETTINGS"}
	}
	c.mu.Lock()
	defer c.release()
	if !c.ended {
		_ = c.secured.SetReadDeadline(time.Time{})
	}
	return c.onSettings(settings)
}

// violation is a fault of the client's that ends the connection.
type violation struct {
	code   http2.ErrCode
	reason string
}

func (v violation) Error() string { return v.code.String() + ": " + v.reason }

// hangUp ends every stream, and tells the client of its fault, if there is one.
func (c *conn) hangUp(fault *violation) {
	c.mu.Lock()
	defer c.release()
	if fault != nil {
		_ = c.send().WriteGoAway(c.accepted, fault.code, []byte(fault.reason))
	}
	c.end()
	for _, s := range c.streams {
		s.close(errDisconnected)
	}
}

// dismiss ends the connection once the requests under way have been answered.
func (c *conn) dismiss() {
	c.mu.Lock()
	defer c.release()
	c.leave()
}

func (c *conn) leave() {
	if !c.leaving {
		c.leaving = true
		_ = c.send().WriteGoAway(c.accepted, http2.ErrCodeNo, nil)
	}
	if c.handlers == 0 {
		c.end()
	}
}

// awaitRequest is for a connection that has no handlers.
func (c *conn) awaitRequest() {
	switch timeout := c.server.IdleTimeout; {
	case c.leaving:
		c.end()
	case timeout <= 0:
	case c.idle != nil:
		c.idle.Reset(timeout)
	default:
		c.idle = time.AfterFunc(timeout, c.dismissIfIdle)
	}
}

func (c *conn) dismissIfIdle() {
	c.mu.Lock()
	defer c.release()
	if c.handlers == 0 {
		c.leave()
	}
}

func (c *conn) end() {
	if c.ended {
		return
	}
	c.flush()
	c.leaving, c.ended = true, true
	if c.idle != nil {
		c.idle.Stop()
	}
	_ = c.secured.CloseWrite()
	c.awaitHangUp()
}

// awaitHangUp gives the client its time, which starts again when the backlog has gone.
func (c *conn) awaitHangUp() {
	limit := linger
	if c.outlet.clogged() {
		limit = lastWords
	}
	_ = c.outlet.Conn.SetDeadline(time.Now().Add(limit))
}

func (c *conn) onCleared() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wakeWriters(); c.ended {
		c.awaitHangUp()
	}
}
