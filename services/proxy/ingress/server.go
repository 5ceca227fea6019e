// Package ingress serves Ingresses: it takes HTTP and HTTPS on a node's address, and relays each
// request to a pod. docs/ingress.md describes what it does.
package ingress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/network"
)

const (
	// headerTimeout also covers a TLS handshake and a forwarder's announcement.
	headerTimeout  = 20 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// maxRequests is how many may be under way on a node, WebSockets included. More get 503.
	maxRequests = 4096
)

// Server is the Ingress server of one node.
type Server struct {
	directory    *Directory
	http1, http2 *http.Transport
	selfSigned   func() (*tls.Certificate, error)

	requests, connections atomic.Int32
	draining              atomic.Bool
}

// NewServer returns a server that connects to pods with dial.
func NewServer(directory *Directory, dial Dialer) *Server {
	return &Server{directory: directory, http1: newTransport(dial, false), http2: newTransport(dial, true), selfSigned: sync.OnceValues(selfSigned)}
}

// Dial connects in the way by which NetworkPolicies know an Ingress: from the node's address among
// the pods, and with a mark that tells it from a probe.
func (d *Directory) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	side := d.side()
	if !side.IsValid() {
		return nil, errors.New("the node has no range of pod addresses yet")
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: side.AsSlice()}, Control: func(_, _ string, conn syscall.RawConn) error {
		return control(conn, func(fd int) error {
			// Without the second, each connection would need a port that none to any other pod has.
			return errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MARK, network.IngressMark), unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1))
		})
	}}
	return dialer.DialContext(ctx, "tcp4", address)
}

// Reconnect drops the idle connections to pods, so that the next request meets the newest policies.
func (s *Server) Reconnect() {
	s.http1.CloseIdleConnections()
	s.http2.CloseIdleConnections()
}

// Serve answers at the doors until ctx ends or one fails, and then drains them.
func (s *Server) Serve(ctx context.Context, doors ...Door) error {
	server := &http.Server{
		Handler: s, ConnState: s.count, ErrorLog: debugLog(), Protocols: new(http.Protocols),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	config := &tls.Config{GetCertificate: s.certificate, NextProtos: []string{"h2", "http/1.1"}}
	var accepting sync.WaitGroup
	failed := make(chan error, len(doors))
	for _, door := range doors {
		accepting.Go(func() { failed <- server.Serve(door.listener(config)) })
	}
	defer s.drain(server, doors, &accepting)
	select {
	case err := <-failed:
		return fmt.Errorf("serving Ingresses: %w", err)
	case <-ctx.Done():
		return nil
	}
}

func (s *Server) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := s.directory.certificate(hello.ServerName); certificate != nil {
		return certificate, nil
	}
	return s.selfSigned()
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.draining.Load() && r.Header.Get("Upgrade") == "" {
		w.Header().Set("Connection", "close") // In HTTP/2 this becomes a GOAWAY.
	}
	defer s.requests.Add(-1)
	if s.requests.Add(1) > maxRequests {
		w.Header().Set("Retry-After", "1")
		page{http.StatusServiceUnavailable, fmt.Sprintf("This node has %d requests under way, which is its limit.", maxRequests)}.send(w)
		return
	}
	// A pod might resolve dots to a path that another rule, or none, is meant to serve.
	if segments := strings.Split(r.URL.Path, "/"); segments[0] != "" || r.Method == http.MethodConnect || slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		page{http.StatusBadRequest, `A request needs an absolute path that has no "." or ".." in it.`}.send(w)
		return
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	switch p := s.directory.pool(host, r.URL.Path); {
	case p == nil:
		page{http.StatusNotFound, fmt.Sprintf("No Ingress has a rule for the host %.300q and the path %.300q.", host, r.URL.Path)}.send(w)
	case p.refusal != nil:
		p.refusal.send(w)
	case p.http2 && r.Header.Get("Upgrade") == "":
		p.relay(w, r, s.http2)
	default:
		p.relay(w, r, s.http1)
	}
}

// debugLog keeps what any client can cause out of the usual log.
var debugLog = sync.OnceValue(func() *log.Logger { return slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug) })
