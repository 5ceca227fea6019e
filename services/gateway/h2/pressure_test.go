package h2

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func initialWindow(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

func TestAnAnswerKeepsToItsWindow(t *testing.T) {
	p := connect(t, start(t, say("abcdef"), install), initialWindow(2))
	p.get(1, "/")
	p.want("1: 200", "1: ab")
	// The window is now below zero.
	must(t, p.WriteSettings(initialWindow(0)))
	must(t, p.WriteWindowUpdate(1, 2))
	p.settle()
	must(t, p.WriteSettings(initialWindow(1)))
	p.want("1: c")
	must(t, p.WriteWindowUpdate(1, 100))
	p.want("1: def end")
}

// flood writes until its client has read nothing for a while, and reports how that ended. It leaves /next empty.
func flood(failed chan<- error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/next" {
			return
		}
		var err error
		for err == nil {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
			_, err = io.WriteString(w, strings.Repeat("a", 1000))
		}
		failed <- err
	}
}

// stall asks for a flood, and returns when that has been given up.
func (p *peer) stall(failed <-chan error) {
	must(p, p.WriteWindowUpdate(0, maxCredit-firstWindow))
	p.get(1, "/")
	if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) {
		p.Fatalf("the write failed with %v", err)
	}
}

func (p *peer) wantFlood() {
	p.want("1: 200")
	for frame := p.next(); frame != "1: CANCEL"; frame = p.next() {
		if strings.TrimRight(frame, "a") != "1: " {
			p.Fatalf("got %.100q", frame)
		}
	}
}

func TestAWriteToAClientThatDoesNotReadEndsAtItsDeadline(t *testing.T) {
	for name, credit := range map[string]uint32{"a full window": 1, "a full socket": maxCredit} {
		t.Run(name, func(t *testing.T) {
			failed := make(chan error, 1)
			p := connect(t, start(t, flood(failed), install), initialWindow(credit))
			p.stall(failed)
			p.wantFlood()
			p.get(3, "/next")
			p.want("3: 200 end")
		})
	}
}

func TestAReadEndsAtItsDeadline(t *testing.T) {
	p := connect(t, start(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(10 * time.Millisecond))
		if _, err := io.ReadAll(r.Body); errors.Is(err, os.ErrDeadlineExceeded) {
			w.WriteHeader(http.StatusRequestTimeout)
		}
	}, install))
	p.post(1, "/")
	p.want("1: 408 end", "1: NO_ERROR")
}

func TestUnreadBodiesGiveTheirWindowBack(t *testing.T) {
	p := connect(t, start(t, obliging, install))
	piece := strings.Repeat("a", firstFrameSize)
	for stream := uint32(1); stream < 4*windowSize/firstFrameSize; stream += 2 {
		p.post(stream, "/hold")
		p.data(stream, false, piece)
		must(t, p.WriteRSTStream(stream, http2.ErrCodeCancel))
		p.data(stream, false, piece)
	}
	p.settle()
}

func TestResetStreamsCountUntilTheirHandlersReturn(t *testing.T) {
	var cancelled atomic.Int32
	all, released := make(chan struct{}), make(chan struct{})
	defer close(released)
	p := connect(t, start(t, func(_ http.ResponseWriter, r *http.Request) {
		if <-r.Context().Done(); cancelled.Add(1) == maxStreams {
			close(all)
		}
		<-released
	}, install))
	for i := range uint32(maxStreams) {
		p.get(2*i+1, "/")
		must(t, p.WriteRSTStream(2*i+1, http2.ErrCodeCancel))
	}
	p.get(2001, "/")
	p.want("2001: REFUSED_STREAM")
	<-all
}

func TestAClientThatDoesNotReadIsNotRead(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	accepted, err := outlets{smallSockets{listener}}.Accept()
	must(t, err)
	defer accepted.Close()
	o := outletOf(accepted)
	o.takeOver(func() {})
	_, err = o.Write(make([]byte, 32*maxBacklog))
	must(t, err)
	_, err = io.WriteString(client, "a")
	must(t, err)
	go func() { _, _ = io.Copy(io.Discard, client) }()
	_, err = o.Read(make([]byte, 1))
	must(t, err)
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.backlog) > maxBacklog {
		t.Errorf("it was read with %d bytes waiting for it", len(o.backlog))
	}
}

func TestStreamsShareTheConnectionsWindow(t *testing.T) {
	const streams, size = 20, 10_000
	p := connect(t, start(t, say(strings.Repeat("a", size)), install))
	for i := range uint32(streams) {
		p.get(2*i+1, "/")
	}
	// Each grant is used up before the next is given, and some streams go while they may be due a part of it.
	for due, ended, victim := firstWindow, map[uint32]bool{}, uint32(2*streams-1); len(ended) < streams; {
		frame, err := p.ReadFrame()
		must(t, err)
		if data, ok := frame.(*http2.DataFrame); ok {
			if data.StreamEnded() {
				ended[data.StreamID] = true
			}
			if due -= len(data.Data()); due < 0 {
				t.Fatalf("%d bytes came beyond the window", -due)
			}
		}
		if due == 0 {
			due = 999
			must(t, p.WriteWindowUpdate(0, uint32(due)))
			if victim > streams {
				must(t, p.WriteRSTStream(victim, http2.ErrCodeCancel))
				ended[victim], victim = true, victim-2
			}
		}
	}
}

func TestAHandlerHearsThatItsClientHasGone(t *testing.T) {
	failed := make(chan error)
	p := connect(t, start(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		<-r.Context().Done()
		failed <- err
	}, install))
	p.post(1, "/")
	p.data(1, false, "part")
	p.settle()
	must(t, p.conn.Close())
	if err := <-failed; !errors.Is(err, errDisconnected) {
		t.Errorf("half a body ended with %v", err)
	}
}
