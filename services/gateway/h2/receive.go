package h2

import (
	"errors"
	"fmt"

	"golang.org/x/net/http2"
)

// readFrame acts on the next frame. An error ends the connection.
func (c *conn) readFrame() error {
	header, err := c.frames.ReadFrameHeader()
	if err != nil {
		return err
	}
	frame, err := c.frames.ReadFrameForHeader(header)
	c.mu.Lock()
	defer c.release()
	if err == nil {
		err = c.onFrame(frame)
	}
	fault, ok := errors.AsType[http2.StreamError](err)
	if !ok {
		return err
	}
	if header.Type == http2.FrameHeaders && header.StreamID%2 == 1 {
		c.opened = max(c.opened, header.StreamID)
	}
	s, err := c.streamOf(&header)
	if s != nil {
		s.reset(fault.Code, fault)
	} else if err == nil {
		_ = c.send().WriteRSTStream(fault.StreamID, fault.Code)
	}
	return err
}

func (c *conn) onFrame(frame http2.Frame) error {
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		return c.onHeaders(f)
	case *http2.DataFrame:
		return c.onData(f)
	case *http2.WindowUpdateFrame:
		return c.onWindowUpdate(f)
	case *http2.SettingsFrame:
		return c.onSettings(f)
	case *http2.RSTStreamFrame:
		s, err := c.streamOf(f)
		if s != nil {
			s.close(fmt.Errorf("the client has reset the stream with %v", f.ErrCode))
		}
		return err
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.send().WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		c.leave()
	case *http2.PushPromiseFrame:
		return violation{http2.ErrCodeProtocol, "a client cannot push"}
	}
	return nil
}

// streamOf returns nil for a stream that has closed, since frames may have been on their way by then.
func (c *conn) streamOf(f interface{ Header() http2.FrameHeader }) (*stream, error) {
	header := f.Header()
	if header.StreamID%2 == 0 || header.StreamID > c.opened {
		return nil, violation{http2.ErrCodeProtocol, fmt.Sprintf("%v came for stream %d, which was never opened", header.Type, header.StreamID)}
	}
	return c.streams[header.StreamID], nil
}

func (c *conn) onSettings(f *http2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	before := c.streamCredit
	if err := f.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID {
		case http2.SettingHeaderTableSize:
			c.encoder.SetMaxDynamicTableSize(setting.Val)
		case http2.SettingInitialWindowSize:
			c.streamCredit = int(setting.Val)
		}
		return setting.Valid()
	}); err != nil {
		return err
	}
	for _, s := range c.streams {
		if s.credit += c.streamCredit - before; s.credit > maxCredit {
			return violation{http2.ErrCodeFlowControl, "the new initial window makes a stream's overflow"}
		}
	}
	c.wakeWriters()
	_ = c.send().WriteSettingsAck()
	return nil
}

func (c *conn) onHeaders(f *http2.MetaHeadersFrame) error {
	isTrailer := f.StreamEnded() && len(f.PseudoFields()) == 0
	switch s := c.streams[f.StreamID]; {
	case s != nil && s.arrived:
		return s.fault(http2.ErrCodeStreamClosed, "HEADERS came after the request's end")
	case s != nil && isTrailer:
		return s.receive(nil, true)
	case s != nil:
		return s.fault(http2.ErrCodeProtocol, "a trailer must end the request, and have no pseudo-header")
	case f.StreamID%2 == 0 || f.StreamID <= c.opened && !isTrailer:
		return violation{http2.ErrCodeProtocol, fmt.Sprintf("a new stream's number must be odd and above %d, not %d", c.opened, f.StreamID)}
	case f.StreamID <= c.opened:
		return nil
	case c.leaving || c.handlers >= maxStreams:
		return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeRefusedStream}
	case !hasTarget(f):
		return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeProtocol}
	}
	c.open(f)
	return nil
}

func (c *conn) onData(f *http2.DataFrame) error {
	s, err := c.streamOf(f)
	if err != nil {
		return err
	}
	// Padding counts against the windows too.
	size, kept := int(f.Length), 0
	if !c.window.take(size) {
		return violation{http2.ErrCodeFlowControl, "more was sent than the connection's window allows"}
	}
	switch {
	case s == nil:
	case s.arrived:
		err = s.fault(http2.ErrCodeStreamClosed, "DATA came after the request's end")
	case !s.window.take(size):
		err = s.fault(http2.ErrCodeFlowControl, "more was sent than the stream's window allows")
	default:
		before := len(s.unread)
		err = s.receive(f.Data(), f.StreamEnded())
		kept = len(s.unread) - before
		s.free(size - len(f.Data()))
	}
	c.free(&c.window, 0, size-kept)
	return err
}
