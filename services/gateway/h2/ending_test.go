package h2

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestShutdownWaitsForRequestsUnderWay(t *testing.T) {
	s := start(t, obliging, install)
	p, idle := connect(t, s), connect(t, s)
	p.post(1, "/")
	p.settle()
	idle.settle()
	stopped := make(chan error)
	go func() { stopped <- s.Config.Shutdown(t.Context()) }()
	idle.want("leave after 0: NO_ERROR", "EOF")
	p.want("leave after 1: NO_ERROR")
	p.get(3, "/")
	p.want("3: REFUSED_STREAM")
	p.data(1, true, "last")
	p.want("1: 200", "1: last end", "EOF")
	must(t, <-stopped)
}

func TestShutdownWaitsForASlowReader(t *testing.T) {
	failed := make(chan error, 1)
	s := start(t, flood(failed), install)
	slow, idle := connect(t, s, initialWindow(maxCredit)), connect(t, s)
	slow.stall(failed)
	idle.settle()
	stopped := make(chan error)
	go func() { stopped <- s.Config.Shutdown(t.Context()) }()
	// The socket of a client that has nothing to read is closed when it has lingered.
	_, err := io.Copy(io.Discard, idle.conn.NetConn())
	must(t, err)
	slow.wantFlood()
	slow.want("leave after 1: NO_ERROR", "EOF")
	must(t, <-stopped)
}

func TestAConnectionWithoutAPrefaceIsClosed(t *testing.T) {
	s := start(t, obliging, install, func(s *httptest.Server) {
		// Set any sooner, it would limit the handshake too.
		s.TLS = &tls.Config{VerifyConnection: func(tls.ConnectionState) error {
			s.Config.ReadHeaderTimeout = time.Millisecond
			return nil
		}}
	})
	dial(t, s).want("EOF")
}

func TestOnlyAnIdleConnectionTimesOut(t *testing.T) {
	p := connect(t, start(t, func(w http.ResponseWriter, r *http.Request) {
		c := w.(*response).stream.conn
		c.dismissIfIdle()
		c.server.IdleTimeout = time.Millisecond
		obliging(w, r)
	}, install))
	p.post(1, "/")
	p.data(1, true, "busy")
	p.want("1: 200", "1: busy end", "leave after 1: NO_ERROR", "EOF")
}
