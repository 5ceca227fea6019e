package h2

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
)

// hopFields concern one connection of HTTP/1.1, and have no place here.
var hopFields = []string{"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}

// refusal answers a request that must not reach the handler.
type refusal struct {
	code   int
	reason string
}

func (r *refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) { http.Error(w, r.reason, r.code) }

func badRequest(format string, arguments ...any) *refusal {
	return &refusal{http.StatusBadRequest, fmt.Sprintf(format, arguments...)}
}

// hasTarget reports whether a header has the pseudo-fields of a request.
func hasTarget(f *http2.MetaHeadersFrame) bool {
	method := f.PseudoValue("method")
	return f.Truncated || method == http.MethodConnect ||
		method != "" && f.PseudoValue("scheme") != "" && f.PseudoValue("path") != "" && f.PseudoValue("protocol") == ""
}

// requestOf returns a request without its body, even with a refusal.
func requestOf(ctx context.Context, f *http2.MetaHeadersFrame) (*http.Request, *refusal) {
	r := (&http.Request{
		Method: f.PseudoValue("method"), RequestURI: f.PseudoValue("path"), URL: &url.URL{}, Proto: "HTTP/2.0", ProtoMajor: 2,
		Header: make(http.Header, len(f.Fields)), ContentLength: -1,
	}).WithContext(ctx)
	if f.Truncated {
		return r, &refusal{http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("a request's header may hold %d bytes", maxHeaderBytes)}
	}
	return r, cmp.Or(readFields(r, f), readTarget(r, f), readLength(r, f))
}

func readFields(r *http.Request, f *http2.MetaHeadersFrame) *refusal {
	for _, field := range f.RegularFields() {
		if slices.Contains(hopFields, field.Name) || field.Name == "te" && field.Value != "trailers" {
			return badRequest("the header field %q is not allowed in HTTP/2", field.Name)
		}
		r.Header.Add(field.Name, field.Value)
	}
	if crumbs := r.Header["Cookie"]; len(crumbs) > 1 {
		r.Header.Set("Cookie", strings.Join(crumbs, "; "))
	}
	r.Header.Del("Trailer")
	return nil
}

func readTarget(r *http.Request, f *http2.MetaHeadersFrame) *refusal {
	r.Host = cmp.Or(f.PseudoValue("authority"), r.Header.Get("Host"))
	r.Header.Del("Host")
	target, err := url.ParseRequestURI(r.RequestURI)
	switch {
	case r.Method == http.MethodConnect:
		return &refusal{http.StatusMethodNotAllowed, "this server opens no tunnels over HTTP/2"}
	case !httpguts.ValidHeaderFieldName(r.Method):
		return badRequest("%q is not a method", r.Method)
	case !httpguts.ValidHostHeader(r.Host):
		return badRequest("%q is not a host", r.Host)
	case err != nil:
		return badRequest("the path cannot be read: %v", err)
	case r.RequestURI[0] != '/' && r.RequestURI != "*":
		return badRequest("the path %q does not begin with a slash", r.RequestURI)
	}
	r.URL = target
	return nil
}

func readLength(r *http.Request, f *http2.MetaHeadersFrame) *refusal {
	if f.StreamEnded() {
		r.ContentLength = 0
	}
	for _, written := range r.Header["Content-Length"] {
		length, err := strconv.ParseUint(written, 10, 63)
		if err != nil || r.ContentLength >= 0 && r.ContentLength != int64(length) {
			r.ContentLength = -1
			return badRequest("the Content-Length %q is not that of the body", written)
		}
		r.ContentLength = int64(length)
	}
	return nil
}
