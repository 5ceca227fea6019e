package h2

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/http2"
)

// obliging answers with the request's body, or at /hold waits for the stream to end.
func obliging(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/hold" {
		<-r.Context().Done()
	} else if body, err := io.ReadAll(r.Body); err == nil {
		_, _ = w.Write(body)
	}
}

func TestAFaultOfTheConnectionEndsIt(t *testing.T) {
	s := start(t, obliging, install)
	const protocol, flow = "PROTOCOL_ERROR", "FLOW_CONTROL_ERROR"
	for name, c := range map[string]struct {
		commit func(*peer)
		code   string
	}{
		"an even stream":       {func(p *peer) { p.get(6, "/") }, protocol},
		"a lower stream":       {func(p *peer) { p.get(3, "/") }, protocol},
		"data out of nowhere":  {func(p *peer) { p.data(7, true, "a") }, protocol},
		"a reset of nothing":   {func(p *peer) { _ = p.WriteRSTStream(7, http2.ErrCodeCancel) }, protocol},
		"a window for nothing": {func(p *peer) { _ = p.WriteWindowUpdate(7, 1) }, protocol},
		"a push": {func(p *peer) {
			_ = p.WritePushPromise(http2.PushPromiseParam{StreamID: 5, PromiseID: 2, EndHeaders: true})
		}, protocol},
		"a stray continuation": {func(p *peer) { _ = p.WriteContinuation(5, true, nil) }, protocol},
		"a bad setting":        {func(p *peer) { _ = p.WriteSettings(http2.Setting{ID: http2.SettingEnablePush, Val: 2}) }, protocol},
		"an endless header":    {func(p *peer) { p.get(7, "/", manyFields(2*maxHeaderBytes)...) }, protocol},
		"an undecodable header": {func(p *peer) {
			_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 7, BlockFragment: []byte{0x80}, EndHeaders: true})
		}, "COMPRESSION_ERROR"},
		"a large frame":   {func(p *peer) { p.data(5, false, strings.Repeat("a", firstFrameSize+1)) }, "FRAME_SIZE_ERROR"},
		"too much credit": {func(p *peer) { _ = p.WriteWindowUpdate(0, maxCredit) }, flow},
		"too much by a setting": {func(p *peer) {
			_ = p.WriteWindowUpdate(5, 1)
			_ = p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: maxCredit})
		}, flow},
		"more than the window": {func(p *peer) {
			for range windowSize/firstFrameSize + 1 {
				p.data(5, false, strings.Repeat("a", firstFrameSize))
			}
		}, flow},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, s)
			p.post(5, "/hold")
			c.commit(p)
			p.want("leave after 5: "+c.code, "EOF")
		})
	}
	p := dial(t, s)
	_, err := io.WriteString(p.conn, "GET / HTTP/1.1\r\nHost: wherry\r\n\r\n")
	must(t, err)
	p.want("leave after 0: "+protocol, "EOF")
}

// manyFields returns fields that count as size bytes or more, and take a byte each on the wire.
func manyFields(size int) (pairs []string) {
	for range size / 33 {
		pairs = append(pairs, "a", "")
	}
	return pairs
}

func TestAFaultOfAStreamCostsOnlyThat(t *testing.T) {
	s := start(t, obliging, install)
	reset := []string{"1: PROTOCOL_ERROR"}
	for name, c := range map[string]struct {
		commit func(*peer)
		want   []string
	}{
		"no path":            {func(p *peer) { p.fields(1, true, ":method", "GET", ":scheme", "https") }, reset},
		"a capital":          {func(p *peer) { p.post(1, "/", "Capital", "a"); p.data(1, true, "late") }, reset},
		"a line break":       {func(p *peer) { p.get(1, "/", "a", "b\r\nc: d") }, reset},
		"a short body":       {func(p *peer) { p.post(1, "/", "content-length", "3"); p.data(1, true, "ab") }, reset},
		"a long body":        {func(p *peer) { p.post(1, "/", "content-length", "1"); p.data(1, false, "ab") }, reset},
		"an early trailer":   {func(p *peer) { p.post(1, "/", "content-length", "1"); p.fields(1, true, "a", "b") }, reset},
		"an open trailer":    {func(p *peer) { p.post(1, "/"); p.fields(1, false, "a", "b") }, reset},
		"no credit":          {func(p *peer) { p.get(1, "/hold"); _ = p.WriteWindowUpdate(1, 0) }, reset},
		"too much credit":    {func(p *peer) { p.get(1, "/hold"); _ = p.WriteWindowUpdate(1, maxCredit) }, []string{"1: FLOW_CONTROL_ERROR"}},
		"data after the end": {func(p *peer) { p.get(1, "/hold"); p.data(1, true, "a") }, []string{"1: STREAM_CLOSED"}},
		"a hop's field": {
			func(p *peer) { p.get(1, "/", "transfer-encoding", "chunked") },
			[]string{"1: 400", `1: the header field "transfer-encoding" is not allowed in HTTP/2 end`},
		},
		"a bad escape":  {func(p *peer) { p.get(1, "/%zz") }, []string{"1: 400", `1: the path cannot be read: parse "/%zz": invalid URL escape "%zz" end`}},
		"a whole URL":   {func(p *peer) { p.get(1, "https://a/b") }, []string{"1: 400", `1: the path "https://a/b" does not begin with a slash end`}},
		"a user's name": {func(p *peer) { p.get(1, "/", ":authority", "a@b") }, []string{"1: 400", `1: "a@b" is not a host end`}},
		"a bad method": {
			func(p *peer) { p.fields(1, true, ":method", "GET /", ":scheme", "https", ":path", "/") },
			[]string{"1: 400", `1: "GET /" is not a method end`},
		},
		"two lengths": {
			func(p *peer) { p.post(1, "/", "content-length", "1", "content-length", "2") },
			[]string{"1: 400", `1: the Content-Length "2" is not that of the body end`, "1: NO_ERROR"},
		},
		"a tunnel": {
			func(p *peer) { p.fields(1, true, ":method", "CONNECT", ":authority", "a:1") },
			[]string{"1: 405", "1: this server opens no tunnels over HTTP/2 end"},
		},
		"a large header": {
			func(p *peer) { p.get(1, "/", manyFields(maxHeaderBytes)...) },
			[]string{"1: 431", "1: a request's header may hold 1048576 bytes end"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, s)
			c.commit(p)
			p.want(c.want...)
			p.post(3, "/")
			must(t, p.WriteDataPadded(3, false, []byte("next"), make([]byte, 9)))
			p.fields(3, true, "a", "trailer")
			p.want("3: 200", "3: next end")
		})
	}
}

func FuzzAnyBytesEndInAClosedConnection(f *testing.F) {
	f.Add([]byte("\x00\x00\x03\x01\x05\x00\x00\x00\x01\x82\x87\x84"))
	f.Add([]byte("\x00\x00\x03\x01\x04\x00\x00\x00\x01\x83\x87\x84" + "\x00\x00\x02\x00\x08\x00\x00\x00\x01\x00a" +
		"\x00\x00\x06\x04\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00" + "\x00\x00\x04\x08\x00\x00\x00\x00\x01\x00\x00\x00\x01" +
		"\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x08"))
	f.Fuzz(func(t *testing.T, frames []byte) {
		// net/http recovers from a panic of the reader's, and only logs it.
		var complaints strings.Builder
		s := start(t, obliging, install, func(s *httptest.Server) { s.Config.ErrorLog = log.New(&complaints, "", 0) })
		p := connect(t, s)
		_, err := p.conn.Write(frames)
		must(t, err)
		must(t, p.conn.CloseWrite())
		_, err = io.Copy(io.Discard, p.conn)
		must(t, err)
		if s.Close(); complaints.Len() > 0 {
			t.Error(complaints.String())
		}
	})
}
