package ingress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	// attempts is how many endpoints are tried, while none has taken the connection.
	attempts = 3
	// dialTimeout leaves room for one lost SYN.
	dialTimeout = 2500 * time.Millisecond
	// answerTimeout is how long a pod may take to begin its answer. The rest may take any time.
	answerTimeout = 5 * time.Minute
	idlePerPod    = 64
)

// page is an answer of the proxy's own.
type page struct {
	code int
	why  string
}

func (p page) send(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, fmt.Sprintf("%d %s\n\n%s", p.code, http.StatusText(p.code), p.why), p.code)
}

// Dialer opens a connection to a pod.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// unreachedError means that nothing of a request has been sent.
type unreachedError struct{ error }

func (e unreachedError) Unwrap() error { return e.error }

func newTransport(dial Dialer, http2 bool) *http.Transport {
	t := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, unreachedError{err}
			}
			return conn, nil
		},
		DisableCompression: true, ResponseHeaderTimeout: answerTimeout, ExpectContinueTimeout: time.Second, MaxIdleConnsPerHost: idlePerPod,
		// Shorter than the five seconds after which many servers close an idle connection, which could lose a request.
		IdleConnTimeout: 4 * time.Second,
		Protocols:       new(http.Protocols),
	}
	t.Protocols.SetHTTP1(!http2)
	t.Protocols.SetUnencryptedHTTP2(http2)
	return t
}

// spreader sends a request to one of a pool's pods, or to the next if that takes no connection.
type spreader struct {
	*pool
	transport http.RoundTripper
}

func (s spreader) RoundTrip(r *http.Request) (response *http.Response, err error) {
	first := rand.IntN(len(s.addresses))
	for i := range min(attempts, len(s.addresses)) {
		attempt, at := *r, *r.URL
		attempt.URL, at.Host = &at, s.addresses[(first+i)%len(s.addresses)].String()
		if r.Body != nil {
			attempt.Body = io.NopCloser(r.Body) // A transport that fails closes it.
		}
		response, err = s.transport.RoundTrip(&attempt)
		if _, unreached := errors.AsType[unreachedError](err); !unreached {
			break
		}
	}
	return response, err
}

func (p *pool) relay(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
	// Or the first byte of an answer would end the reading of a request. HTTP/2 is like this anyway.
	_ = http.NewResponseController(w).EnableFullDuplex()
	(&httputil.ReverseProxy{
		Rewrite: rewrite, Transport: spreader{p, transport}, BufferPool: buffers{}, ErrorLog: debugLog(),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			slog.Debug("could not relay a request", "host", r.Host, "to", p.service, "error", err)
			p.explain(err).send(w)
		},
	}).ServeHTTP(w, r)
}

// rewrite passes a request on as it came, but for what it claims about its origin.
func rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.RawQuery = "http", r.In.URL.RawQuery
	for name := range r.Out.Header {
		// Some servers take an underscore for a dash.
		if plain := strings.ToLower(strings.ReplaceAll(name, "_", "-")); strings.HasPrefix(plain, "x-forwarded-") || plain == "x-real-ip" {
			delete(r.Out.Header, name)
		}
	}
	r.SetXForwarded()
	standard := "80"
	if r.In.TLS != nil {
		standard = "443"
	}
	r.Out.Header.Set("X-Forwarded-Port", cmp.Or((&url.URL{Host: r.In.Host}).Port(), standard))
	r.Out.Header.Set("X-Real-Ip", r.Out.Header.Get("X-Forwarded-For"))
}

func (p *pool) explain(err error) page {
	_, unreached := errors.AsType[unreachedError](err)
	failure, isNet := errors.AsType[net.Error](err)
	switch timedOut := isNet && failure.Timeout(); {
	case unreached && timedOut:
		return page{http.StatusGatewayTimeout, fmt.Sprintf("The pods of Service %s do not take the connection: see that their NetworkPolicies admit the Ingress.", p.service)}
	case unreached:
		return page{http.StatusBadGateway, fmt.Sprintf("The pods of Service %s refuse the connection: see that they listen on port %d.", p.service, p.addresses[0].Port())}
	case timedOut:
		return page{http.StatusGatewayTimeout, fmt.Sprintf("A pod of Service %s has not begun to answer in %s.", p.service, answerTimeout)}
	}
	return page{http.StatusBadGateway, fmt.Sprintf("A pod of Service %s closed the connection, or did not answer in HTTP.", p.service)}
}

const bufferSize = 32 << 10

var spare = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte { return spare.Get().(*[bufferSize]byte)[:] }

func (buffers) Put(buffer []byte) { spare.Put((*[bufferSize]byte)(buffer)) }
