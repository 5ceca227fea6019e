package streams_test

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
)

// messages returns all that a plain WebSocket client is sent.
func (g *gateway) messages(path, protocol string) (all []string) {
	config := must(websocket.NewConfig(strings.Replace(g.https.URL, "https", "wss", 1)+path, g.https.URL))
	config.Protocol, config.TlsConfig = []string{protocol}, &tls.Config{RootCAs: x509.NewCertPool()}
	config.TlsConfig.RootCAs.AddCert(g.https.Certificate())
	conn := must(websocket.DialConfig(config))
	defer conn.Close()
	for message := ""; websocket.Message.Receive(conn, &message) == nil; {
		all = append(all, message)
	}
	return all
}

func TestALogComesOverAWebSocket(t *testing.T) {
	g := newGateway(t, runningPod())
	g.agent(func(a answer) {
		a.start()
		a.stdout([]byte("alive\n"))
		a.finish(0, "")
	})
	if got := g.messages("/log", "binary.k8s.io"); !slices.Equal(got, []string{"alive\n"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheFirstVersionOfExecTellsOnlyOfFailure(t *testing.T) {
	exec := func(answerCall func(answer)) []string {
		g := newGateway(t, runningPod())
		g.agent(func(a answer) {
			a.start()
			a.stdout([]byte("out"))
			answerCall(a)
		})
		return g.messages("/exec?command=ls&stdout=1", "channel.k8s.io")
	}
	if got := exec(func(a answer) { a.finish(0, "") }); !slices.Equal(got, []string{"\x01", "\x01out"}) {
		t.Errorf("a success: got %q", got)
	}
	if got := exec(func(a answer) { a.finish(7, "") }); len(got) != 3 || got[2][0] != 3 || got[2][1] == '{' || !strings.Contains(got[2], "7") {
		t.Errorf("a failure: got %q", got)
	}
}
