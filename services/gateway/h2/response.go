package h2

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// response is a handler's http.ResponseWriter. It holds back up to one frame of the body.
type response struct {
	stream   *stream
	header   http.Header
	headOnly bool

	status int
	// fields is the header as it was at WriteHeader, until it has been sent.
	fields []hpack.HeaderField
	// untyped says that the header has no Content-Type, and promised is its Content-Length, or negative.
	untyped           bool
	promised, written int64
	held              *bytes.Buffer
}

func (w *response) Header() http.Header { return w.header }

// SetReadDeadline is for http.ResponseController.
func (w *response) SetReadDeadline(to time.Time) error {
	return w.stream.setDeadline(&w.stream.readDeadline, to)
}

// SetWriteDeadline is for http.ResponseController.
func (w *response) SetWriteDeadline(to time.Time) error {
	return w.stream.setDeadline(&w.stream.writeDeadline, to)
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	fields := append(make([]hpack.HeaderField, 0, len(w.header)+4), statusField(status))
	for name, values := range w.header {
		fields = appendFields(fields, name, values)
	}
	if status < http.StatusOK {
		w.stream.conn.mu.Lock()
		defer w.stream.conn.release()
		_ = w.stream.sendFields(fields, false) // The next write fails for the same reason.
		return
	}
	if _, dated := w.header["Date"]; !dated {
		fields = append(fields, hpack.HeaderField{Name: "date", Value: time.Now().UTC().Format(http.TimeFormat)})
	}
	_, typed := w.header["Content-Type"]
	w.status, w.fields, w.untyped, w.promised = status, fields, !typed && w.header.Get("Content-Encoding") == "", -1
	if length := w.header.Get("Content-Length"); length != "" {
		w.promised, _ = strconv.ParseInt(length, 10, 64)
	}
}

func statusField(status int) hpack.HeaderField {
	return hpack.HeaderField{Name: ":status", Value: strconv.Itoa(status)}
}

// appendFields leaves out what would make a client drop the whole answer.
func appendFields(fields []hpack.HeaderField, name string, values []string) []hpack.HeaderField {
	if name = strings.ToLower(name); !httpguts.ValidHeaderFieldName(name) || slices.Contains(hopFields, name) {
		return fields
	}
	for _, value := range values {
		if httpguts.ValidHeaderFieldValue(value) {
			fields = append(fields, hpack.HeaderField{Name: name, Value: strings.Trim(value, " \t")})
		}
	}
	return fields
}

func (w *response) allowsBody() bool {
	return w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

func (w *response) Write(p []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); !w.allowsBody() {
		return 0, http.ErrBodyNotAllowed
	}
	if w.written += int64(len(p)); w.promised >= 0 && w.written > w.promised {
		return 0, http.ErrContentLength
	}
	for rest := p; len(rest) > 0; {
		if w.held == nil {
			w.held = buffers.Get().(*bytes.Buffer)
		}
		size, _ := w.held.Write(rest[:min(len(rest), maxPayload-w.held.Len())])
		if rest = rest[size:]; len(rest) > 0 {
			if err := w.FlushError(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// Flush implements http.Flusher.
func (w *response) Flush() { _ = w.FlushError() }

// FlushError is for http.ResponseController.
func (w *response) FlushError() error {
	w.WriteHeader(http.StatusOK)
	w.stream.conn.mu.Lock()
	defer w.stream.conn.release()
	return w.send(false)
}

// send passes on what has been held back.
func (w *response) send(last bool) error {
	var data []byte
	if held := w.held; held != nil {
		data, w.held = held.Bytes(), nil
		defer buffers.Put(held)
		defer held.Reset()
	}
	if w.fields != nil && w.untyped && len(data) > 0 {
		w.fields = append(w.fields, hpack.HeaderField{Name: "content-type", Value: http.DetectContentType(data)})
	}
	if w.headOnly {
		data = nil
	}
	if fields := w.fields; fields != nil {
		w.fields, w.stream.hesitant = nil, false
		if err := w.stream.sendFields(fields, last && len(data) == 0); err != nil || len(data) == 0 {
			return err
		}
	}
	if len(data) == 0 && !last {
		return w.stream.closed
	}
	return w.stream.sendData(data, last)
}

// end completes the answer. An error means that the client must not take it for whole.
func (w *response) end() error {
	w.WriteHeader(http.StatusOK)
	if w.promised >= 0 && w.written != w.promised && w.allowsBody() && !w.headOnly {
		return fmt.Errorf("%d bytes were written of %d", w.written, w.promised)
	}
	trailer := w.trailer()
	if w.fields != nil && w.promised < 0 && w.allowsBody() && (w.written > 0 || !w.headOnly) {
		w.fields = append(w.fields, hpack.HeaderField{Name: "content-length", Value: strconv.FormatInt(w.written, 10)})
	}
	if err := w.send(len(trailer) == 0); err != nil || len(trailer) == 0 {
		return err
	}
	return w.stream.sendFields(trailer, true)
}

// trailer returns the fields that the header has announced, and those marked with http.TrailerPrefix.
func (w *response) trailer() (fields []hpack.HeaderField) {
	for name, values := range w.header {
		bare, marked := strings.CutPrefix(name, http.TrailerPrefix)
		if (marked || httpguts.HeaderValuesContainsToken(w.header["Trailer"], name)) && httpguts.ValidTrailerHeader(bare) {
			fields = appendFields(fields, bare, values)
		}
	}
	return fields
}
