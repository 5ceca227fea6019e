package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestClientsAreMovedOffAGatewayOnlyIfAnotherIsReady(t *testing.T) {
	var addresses []string
	var down [2]atomic.Bool
	for i := range down {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if down[i].Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, i)
		}))
		t.Cleanup(server.Close)
		addresses = append(addresses, server.Listener.Addr().String())
	}
	checker.Timeout = time.Minute
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &balancer{find: func(context.Context) ([]string, error) { return addresses, nil }}
	go b.serve(t.Context(), listener, "")

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	ask := func() string {
		response, err := client.Get("https://" + listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	now := time.Now()
	pass := func(d time.Duration, firstDown, secondDown bool) {
		down[0].Store(firstDown)
		down[1].Store(secondDown)
		now = now.Add(d)
		b.check(t.Context(), now)
	}

	pass(0, false, true)
	first := b.inOrder()[0]
	if got := ask(); got != "0" {
		t.Errorf("a new connection went to gateway %s, which is not ready", got)
	}
	pass(time.Hour, true, true)
	pass(checkEvery, true, false)
	if got := ask(); got != "0" || first.connections.Err() != nil {
		t.Errorf("an outage of both cost the client its connection")
	}
	pass(abandonAfter, true, false)
	for ask() != "1" {
		if first.connections.Err() == nil {
			t.Fatal("the client stays with a gateway that is not ready")
		}
	}
}
