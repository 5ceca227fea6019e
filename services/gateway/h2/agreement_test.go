package h2

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// with sets names and values in turn before next answers.
func with(next http.HandlerFunc, pairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(pairs); i += 2 {
			w.Header().Add(pairs[i], pairs[i+1])
		}
		next(w, r)
	}
}

func describe(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s %s %q %q %s %s %v %d %q %v %s", r.Proto, r.Method, r.URL.Path, r.URL.RawQuery, r.RequestURI, r.Host,
		r.Header, r.ContentLength, body, err, r.TLS.NegotiatedProtocol)
}

func withTrailer(w http.ResponseWriter, r *http.Request) {
	with(say("body"), "Trailer", "Announced")(w, r)
	w.Header().Set("Announced", "1")
	w.Header().Set(http.TrailerPrefix+"Late", "2")
}

// outcome is all that a client learns from a request.
func outcome(t *testing.T, s *httptest.Server, r *http.Request) string {
	var interim []int
	r = r.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(code int, _ textproto.MIMEHeader) error {
		interim = append(interim, code)
		return nil
	}}))
	r.URL.Host = s.Listener.Addr().String()
	s.Client().Transport.(*http.Transport).ExpectContinueTimeout = patience
	answer, err := s.Client().Do(r)
	if err != nil {
		return "broken"
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return "broken"
	}
	dated := answer.Header.Get("Date") != ""
	answer.Header.Del("Date")
	return fmt.Sprintf("%v %s %s %v %t %q %v", interim, answer.Proto, answer.Status, answer.Header, dated, body, answer.Trailer)
}

func TestClientsAndHandlersSeeWhatTheyWouldWithNetHTTP(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(withTrailer))
	defer backend.Close()
	target, err := url.Parse(backend.URL)
	must(t, err)
	type exchange struct {
		method, path, body string
		unsized, broken    bool
		header             http.Header
		handler            http.HandlerFunc
	}
	for name, e := range map[string]exchange{
		"a request":         {path: "/a%2Fb/../c?d=%20&e", header: http.Header{"Cookie": {"a=1; b=2"}, "X-Twice": {"1", "2"}}, handler: describe},
		"two slashes":       {path: "//a/b", handler: describe},
		"a body":            {method: "PUT", body: "text", handler: describe},
		"an unsized body":   {method: "POST", body: "text", unsized: true, handler: describe},
		"a hesitant client": {method: "POST", body: "text", header: http.Header{"Expect": {"100-continue"}}, handler: describe},
		"a refused body":    {method: "POST", body: "text", header: http.Header{"Expect": {"100-continue"}}, handler: http.NotFound},
		"an unread body":    {method: "POST", body: strings.Repeat("x", 3*windowSize), handler: say("early")},
		"nothing":           {handler: func(http.ResponseWriter, *http.Request) {}},
		"a guessed type":    {handler: say("<html></html>")},
		"an encoded body":   {handler: with(say("<html>"), "Content-Encoding", "br")},
		"a large answer":    {handler: say(strings.Repeat("0123456789", 20_000))},
		"a large header":    {handler: with(say("a"), "X-Large", strings.Repeat("0123456789", 10_000))},
		"a head":            {method: "HEAD", handler: say("unseen")},
		"a head's length":   {method: "HEAD", handler: with(say(""), "Content-Length", "7")},
		"unfit fields":      {handler: with(say("a"), "Connection", "keep-alive", "X-Split", "a\r\nb: c", "X Space", "d", "X-Fit", "e")},
		"a trailer":         {handler: withTrailer},
		"a relayed trailer": {handler: httputil.NewSingleHostReverseProxy(target).ServeHTTP},
		"a short answer":    {broken: true, handler: with(say("abc"), "Content-Length", "4")},
		"a long answer":     {broken: true, handler: with(say("abcde"), "Content-Length", "4")},
		"an aborted answer": {broken: true, handler: func(w http.ResponseWriter, r *http.Request) {
			say("part")(w, r)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}},
		"no content": {handler: func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusNoContent)
			say("unseen")(w, r)
		}},
		"a late field": {handler: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusCreated)
			w.Header().Set("X-Late", "unseen")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			request := func() *http.Request {
				var body io.Reader = strings.NewReader(e.body)
				if e.unsized {
					body = iotest.OneByteReader(body)
				}
				r, err := http.NewRequest(e.method, "https://wherry"+e.path, body)
				must(t, err)
				if e.header != nil {
					r.Header = e.header
				}
				return r
			}
			got, want := outcome(t, start(t, e.handler, install), request()), outcome(t, start(t, e.handler), request())
			if got != want || (got == "broken") != e.broken {
				t.Errorf("got  %.600s\nwant %.600s", got, want)
			}
		})
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	piece := make([]byte, 1+r.ContentLength%40_000)
	for {
		size, err := r.Body.Read(piece)
		if _, _ = w.Write(piece[:size]); err != nil {
			return
		}
		if size%2 == 0 {
			w.(http.Flusher).Flush()
		}
	}
}

func TestBodiesComeBackWholeBesideOthersThatAreAbandoned(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := start(t, echo, install)
		s.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
		s.Client().Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1000 << (3 * seed), MaxReceiveBufferPerConnection: 64 << 10}
		var requests sync.WaitGroup
		for i := range 24 {
			sent := make([]byte, random.IntN(1<<random.IntN(23)))
			_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(i)}).Read(sent)
			wanted := len(sent)
			if i%3 == 0 {
				wanted = random.IntN(len(sent) + 1)
			}
			requests.Go(func() {
				answer, err := s.Client().Post(s.URL, "", bytes.NewReader(sent))
				if err != nil {
					t.Errorf("seed %d, request %d: %v", seed, i, err)
					return
				}
				defer answer.Body.Close()
				if got, err := io.ReadAll(io.LimitReader(answer.Body, int64(wanted))); err != nil || !bytes.Equal(got, sent[:wanted]) {
					t.Errorf("seed %d, request %d: %d bytes of %d came back, or others (%v)", seed, i, len(got), wanted, err)
				}
			})
		}
		requests.Wait()
	}
}
