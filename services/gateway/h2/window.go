package h2

import (
	"math"

	"golang.org/x/net/http2"
)

const (
	// windowSize is how much of its requests' bodies a client may send ahead of the handlers' reading.
	windowSize = 1 << 20
	maxCredit  = math.MaxInt32
)

// window is what a client may send, on a stream or on the whole connection.
type window struct {
	// open is what the client has been allowed, and freed what it could be allowed on top of that.
	open, freed int
}

// take reports whether size bytes were allowed.
func (w *window) take(size int) bool {
	w.open -= size
	return w.open >= 0
}

// free tells the client of the room that there is, once that is more than the room it knows of.
func (c *conn) free(w *window, stream uint32, size int) {
	if w.freed += size; w.freed > w.open {
		_ = c.send().WriteWindowUpdate(stream, uint32(w.freed))
		w.open, w.freed = w.open+w.freed, 0
	}
}

func (c *conn) onWindowUpdate(f *http2.WindowUpdateFrame) error {
	if f.StreamID == 0 {
		if c.credit += int(f.Increment); c.credit > maxCredit {
			return violation{http2.ErrCodeFlowControl, "the connection's window has overflowed"}
		}
		c.wakeWriters()
		return nil
	}
	s, err := c.streamOf(f)
	if s == nil {
		return err
	}
	if s.credit += int(f.Increment); s.credit > maxCredit {
		return s.fault(http2.ErrCodeFlowControl, "the stream's window has overflowed")
	}
	s.changed.Broadcast()
	return nil
}
