package bus

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// greetAndFreeze lets a client in, and then reads nothing more, as a server does that is paused or cut off.
func greetAndFreeze(conn net.Conn) {
	_, _ = io.WriteString(conn, `INFO {"proto": 1, "max_payload": 1048576}`+"\r\n")
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "PING") {
			_, _ = io.WriteString(conn, "PONG\r\n")
			return
		}
	}
}

func TestAServerThatTakesNothingIsLeft(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	// Less than the minute for which the client would wait by itself.
	check(t, listener.SetDeadline(time.Now().Add(50*time.Second)))
	go func() {
		if first, err := listener.Accept(); err == nil {
			greetAndFreeze(first)
			<-t.Context().Done()
			_ = first.Close()
		}
	}()
	issuer, err := nkeys.CreateAccount()
	check(t, err)
	seed, err := issuer.Seed()
	check(t, err)
	b, err := Connect(Config{URL: "nats://" + listener.Addr().String(), IssuerSeed: seed}, func(News) {})
	check(t, err)
	defer b.Close()

	go func() {
		for message := make([]byte, 1<<19); b.conn.IsConnected(); {
			b.Publish("feed.test", message)
		}
	}()
	second, err := listener.Accept()
	if err != nil {
		t.Fatalf("the gateway did not connect anew: %v", err)
	}
	check(t, second.Close())
}

func TestNewsThatCannotBeSentIsDroppedAndNotWaitedFor(t *testing.T) {
	stuck := &Bus{news: make(chan News, newsBacklog)}
	for revision := range int64(2 * newsBacklog) {
		stuck.Tell(News{Revision: revision})
	}
	if len(stuck.news) != newsBacklog {
		t.Errorf("%d pieces of news wait, want %d", len(stuck.news), newsBacklog)
	}
}
