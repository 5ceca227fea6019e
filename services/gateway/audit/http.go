package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// maxBodyBytes is the largest body that an event holds.
const maxBodyBytes = 128 << 10

// Serve answers an HTTP request with next, and records it.
func (l *Log) Serve(w http.ResponseWriter, r *http.Request, request Request, next http.Handler) {
	request.URI, request.Path, request.UserAgent = r.RequestURI, r.URL.Path, r.UserAgent()
	request.Source, _, _ = net.SplitHostPort(r.RemoteAddr)
	ctx, entry := l.Begin(r.Context(), request)
	w.Header().Set(auditv1.HeaderAuditID, string(entry.event.AuditID))

	x := &exchange{ResponseWriter: w, ReadCloser: r.Body, entry: entry}
	r = r.WithContext(ctx)
	r.Body = x
	defer func() {
		entry.mu.Lock()
		entry.event.RequestObject = entry.asObject(r.Header, x.asked)
		entry.event.ResponseObject = entry.asObject(w.Header(), x.answered)
		entry.mu.Unlock()
		entry.End(cmp.Or(x.code, http.StatusOK))
	}()
	next.ServeHTTP(x, r)
}

// exchange stands in for a request's body and its writer, and notes what passes.
type exchange struct {
	http.ResponseWriter
	io.ReadCloser
	entry           *Entry
	code            int
	asked, answered []byte
}

func (x *exchange) level() auditv1.Level {
	x.entry.mu.Lock()
	defer x.entry.mu.Unlock()
	return x.entry.event.Level
}

func keep(kept, more []byte) []byte {
	return append(kept, more[:min(len(more), maxBodyBytes+1-len(kept))]...)
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.ReadCloser.Read(p)
	if level := x.level(); level == auditv1.LevelRequest || level == auditv1.LevelRequestResponse {
		x.entry.mu.Lock()
		defer x.entry.mu.Unlock()
		x.asked = keep(x.asked, p[:n])
	}
	return n, err
}

func (x *exchange) started(code int) {
	if x.code != 0 {
		return
	}
	if x.code = code; x.entry.request.Lasting && code < http.StatusBadRequest {
		x.entry.Started(code)
	}
}

func (x *exchange) WriteHeader(code int) {
	if code >= http.StatusOK || code == http.StatusSwitchingProtocols {
		x.started(code)
	}
	x.ResponseWriter.WriteHeader(code)
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.started(http.StatusOK); x.level() == auditv1.LevelRequestResponse {
		x.answered = keep(x.answered, p)
	}
	return x.ResponseWriter.Write(p)
}

func (x *exchange) Flush() { _ = x.FlushError() }

func (x *exchange) FlushError() error {
	x.started(http.StatusOK)
	return http.NewResponseController(x.ResponseWriter).Flush()
}

func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(x.ResponseWriter).Hijack()
	if err == nil {
		x.started(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// asObject returns a body as JSON, or nil if it is empty, too large or not understood.
func (e *Entry) asObject(header http.Header, body []byte) *runtime.Unknown {
	if len(body) <= maxBodyBytes && header.Get("Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil
		}
		body, _ = io.ReadAll(io.LimitReader(plain, maxBodyBytes+1))
	}
	var err error
	switch {
	case len(body) == 0:
		return nil
	case len(body) > maxBodyBytes:
	case strings.HasPrefix(header.Get("Content-Type"), runtime.ContentTypeProtobuf):
		var object runtime.Object
		if object, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
			body, err = json.Marshal(object)
		}
	case !json.Valid(body):
		body, err = yaml.YAMLToJSON(body)
	}
	if err != nil {
		return nil
	}
	if len(body) > maxBodyBytes {
		e.annotate(truncatedKey, "true")
		return nil
	}
	// A Secret that was sent to the wrong path is still a Secret.
	var sent struct{ Kind string }
	if _ = json.Unmarshal(body, &sent); sent.Kind == "Secret" {
		return nil
	}
	return &runtime.Unknown{Raw: body, ContentType: runtime.ContentTypeJSON}
}
