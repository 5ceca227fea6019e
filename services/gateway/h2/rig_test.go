package h2

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// smallSockets makes a client that does not read fill its connection soon.
type smallSockets struct{ net.Listener }

func (l smallSockets) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err == nil {
		err = accepted.(*net.TCPConn).SetWriteBuffer(64 << 10)
	}
	return accepted, err
}

func install(s *httptest.Server) { s.Listener = Install(s.Config, smallSockets{s.Listener}) }

// start serves with net/http's HTTP/2, unless a step installs this package's.
func start(t testing.TB, handler http.HandlerFunc, steps ...func(*httptest.Server)) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.EnableHTTP2 = true
	for _, step := range steps {
		step(s)
	}
	s.StartTLS()
	s.Client().Timeout = patience
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// peer is a client that writes frames one by one.
type peer struct {
	testing.TB
	*http2.Framer
	conn    *tls.Conn
	encoder *hpack.Encoder
	encoded bytes.Buffer
}

func dial(t testing.TB, s *httptest.Server) *peer {
	authority := s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	conn, err := tls.Dial("tcp", s.Listener.Addr().String(), &tls.Config{RootCAs: authority, NextProtos: []string{http2.NextProtoTLS}})
	must(t, err)
	t.Cleanup(func() { _ = conn.NetConn().Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	p := &peer{TB: t, Framer: http2.NewFramer(conn, conn), conn: conn}
	p.AllowIllegalWrites, p.ReadMetaHeaders, p.encoder = true, hpack.NewDecoder(firstTableSize, nil), hpack.NewEncoder(&p.encoded)
	return p
}

func connect(t testing.TB, s *httptest.Server, settings ...http2.Setting) *peer {
	p := dial(t, s)
	_, err := io.WriteString(p.conn, http2.ClientPreface)
	must(t, err)
	must(t, p.WriteSettings(settings...))
	return p
}

// fields sends names and values in turn.
func (p *peer) fields(stream uint32, last bool, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		must(p, p.encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1]}))
	}
	first := p.encoded.Next(firstFrameSize)
	must(p, p.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: first, EndStream: last, EndHeaders: p.encoded.Len() == 0}))
	for p.encoded.Len() > 0 {
		next := p.encoded.Next(firstFrameSize)
		must(p, p.WriteContinuation(stream, p.encoded.Len() == 0, next))
	}
}

func (p *peer) get(stream uint32, path string, pairs ...string) {
	p.fields(stream, true, append([]string{":method", "GET", ":scheme", "https", ":path", path}, pairs...)...)
}

func (p *peer) post(stream uint32, path string, pairs ...string) {
	p.fields(stream, false, append([]string{":method", "POST", ":scheme", "https", ":path", path}, pairs...)...)
}

func (p *peer) data(stream uint32, last bool, text string) {
	must(p, p.WriteData(stream, last, []byte(text)))
}

// next describes the next frame that is not about settings or windows.
func (p *peer) next() string {
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			return err.Error()
		}
		end := map[bool]string{true: " end"}[frame.Header().Flags.Has(http2.FlagDataEndStream)]
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			return fmt.Sprintf("%d: %s%s", f.StreamID, f.PseudoValue("status"), end)
		case *http2.DataFrame:
			return fmt.Sprintf("%d: %s%s", f.StreamID, strings.TrimSpace(string(f.Data())), end)
		case *http2.RSTStreamFrame:
			return fmt.Sprintf("%d: %v", f.StreamID, f.ErrCode)
		case *http2.GoAwayFrame:
			return fmt.Sprintf("leave after %d: %v", f.LastStreamID, f.ErrCode)
		case *http2.PingFrame:
			return "pong"
		}
	}
}

func (p *peer) want(frames ...string) {
	p.Helper()
	for _, want := range frames {
		if got := p.next(); got != want {
			p.Fatalf("got %.200q, want %q", got, want)
		}
	}
}

// settle shows that the server has dealt with everything so far, and has sent nothing else.
func (p *peer) settle() {
	p.Helper()
	must(p, p.WritePing(false, [8]byte{}))
	p.want("pong")
}
