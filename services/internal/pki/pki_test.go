package pki

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func credentialsOf(t *testing.T, subject Subject, signer, trusted *Authority) string {
	pair := must(signer.Issue(subject))
	return folder(t, map[string][]byte{CAFile: trusted.Cert, CertFile: pair.Cert, KeyFile: pair.Key})
}

// callerOf shakes hands, and returns whom the server takes the client for, if anybody.
func callerOf(t *testing.T, serverDir, clientDir, host string) (string, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	config := must(Load(clientDir)).ClientTLS()
	config.ServerName = host
	client := tls.Client(must(net.Dial("tcp", listener.Addr().String())), config)
	defer client.Close()
	server := tls.Server(must(listener.Accept()), must(Load(serverDir)).ServerTLS())
	defer server.Close()
	done := make(chan error)
	go func() { done <- client.Handshake() }()
	err := errors.Join(server.Handshake(), <-done)
	caller, _ := Caller(peer.NewContext(t.Context(), &peer.Peer{AuthInfo: credentials.TLSInfo{State: server.ConnectionState()}}))
	return strings.Join(append([]string{caller.Name}, caller.Groups...), " "), err
}

func TestWhoIsBelieved(t *testing.T) {
	first, foreign := must(NewAuthority()), must(NewAuthority())
	ca := must(LoadAuthority(folder(t, map[string][]byte{CAFile: first.Cert, CAKeyFile: first.Key})))
	serving := Subject{Name: "gateway", Hosts: []string{"gateway", "10.96.0.1"}}
	gateway, agent := credentialsOf(t, serving, first, first), credentialsOf(t, Agent("node-1"), ca, ca)
	for name, c := range map[string]struct{ server, client, host, want string }{
		"an agent, by name":                {gateway, agent, "gateway", "system:node:node-1 system:nodes"},
		"an agent, by address":             {gateway, agent, "10.96.0.1", "system:node:node-1 system:nodes"},
		"a name that is not the server's":  {gateway, agent, "nats", ""},
		"a client of another cluster":      {gateway, credentialsOf(t, Controller, foreign, ca), "gateway", ""},
		"a server of another cluster":      {credentialsOf(t, serving, foreign, ca), agent, "gateway", ""},
		"a server's certificate as client": {gateway, gateway, "gateway", ""},
		"a client's certificate as server": {credentialsOf(t, Subject{Name: "gateway"}, ca, ca), agent, "gateway", ""},
	} {
		if got, err := callerOf(t, c.server, c.client, c.host); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s: the caller is %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestANodesIdentityNeedsItsNameAndItsGroup(t *testing.T) {
	for _, c := range []struct {
		subject      Subject
		agent, proxy string
	}{
		{Agent("node-1"), "node-1", ""},
		{Proxy("node-1"), "", "node-1"},
		{Subject{Name: Agent("node-1").Name, Groups: Proxy("node-1").Groups}, "", ""},
		{Agent(""), "", ""},
		{Scheduler, "", ""},
	} {
		agent, isAgent := c.subject.AgentOf()
		proxy, isProxy := c.subject.ProxyOf()
		if agent != c.agent || proxy != c.proxy || isAgent != (agent != "") || isProxy != (proxy != "") {
			t.Errorf("%v is the agent of %q (%t) and the proxy of %q (%t)", c.subject, agent, isAgent, proxy, isProxy)
		}
	}
}

func TestBadCredentialsAreNamed(t *testing.T) {
	ca := must(NewAuthority())
	pair := must(ca.Issue(Controller))
	for want, files := range map[string]map[string][]byte{
		"which the init service writes": {},
		"reading the certificate in":    {CAFile: ca.Cert, CertFile: pair.Cert, KeyFile: ca.Key},
		"holds no certificate":          {CAFile: nil, CertFile: pair.Cert, KeyFile: pair.Key},
	} {
		if _, err := Load(folder(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
