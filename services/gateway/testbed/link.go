package testbed

import (
	"bytes"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// Link is a relay to a database that can lose an answer.
type Link struct {
	// URL names the same database, through the relay.
	URL string

	listener net.Listener
	trigger  atomic.Pointer[[]byte]
	cuts     atomic.Int32
}

// NewLink starts a relay on loopback.
func NewLink(t testing.TB, database string) *Link {
	address, err := url.Parse(database)
	Must(t, err)
	listener, err := net.Listen("tcp", net.JoinHostPort(ownLoopback(), "0"))
	Must(t, err)
	server := address.Host
	address.Host = listener.Addr().String()
	l := &Link{URL: address.String(), listener: listener}
	t.Cleanup(l.Close)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.relay(client, server)
		}
	}()
	return l
}

// Close refuses new connections.
func (l *Link) Close() { _ = l.listener.Close() }

// CutAtAnswerTo drops, once, the connection that sends some text, when its answer arrives.
func (l *Link) CutAtAnswerTo(text string) { l.trigger.Store(new([]byte(text))) }

// Cuts returns how many answers have been lost.
func (l *Link) Cuts() int { return int(l.cuts.Load()) }

func (l *Link) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go pump(client, server, func(data []byte) bool {
		if text := l.trigger.Load(); text != nil && bytes.Contains(data, *text) && l.trigger.CompareAndSwap(text, nil) {
			doomed.Store(true)
		}
		return true
	})
	pump(server, client, func([]byte) bool {
		if doomed.Load() {
			l.cuts.Add(1)
		}
		return !doomed.Load()
	})
}

func pump(from, to net.Conn, pass func([]byte) bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
