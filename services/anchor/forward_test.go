package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

var loopback = net.IPv4(127, 0, 0, 1)

func keep[T io.Closer](t *testing.T) func(T, error) T {
	return func(opened T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = opened.Close() })
		return opened
	}
}

// secondOfTwo lists a port on which nothing listens, and then a server.
func secondOfTwo(t *testing.T, server net.Addr) *targets {
	t.Helper()
	_, port, _ := net.SplitHostPort(server.String())
	file := filepath.Join(t.TempDir(), "targets")
	if err := os.WriteFile(file, fmt.Appendf(nil, "127.0.0.254:%s\n%s\n", port, server), 0o600); err != nil {
		t.Fatal(err)
	}
	return &targets{file: file}
}

func TestTCPSkipsADeadTargetAndPassesOnAHalfClose(t *testing.T) {
	server := keep[*net.TCPListener](t)(net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}))
	go func() {
		if conn, err := server.Accept(); err == nil {
			asked, _ := io.ReadAll(conn)
			_, _ = conn.Write(append(asked, " answered"...))
			_ = conn.Close()
		}
	}()
	front := keep[*net.TCPListener](t)(net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}))
	go relayTCP(front, secondOfTwo(t, server.Addr()))

	client := keep[*net.TCPConn](t)(net.DialTCP("tcp", nil, front.Addr().(*net.TCPAddr)))
	_, _ = client.Write([]byte("asked"))
	_ = client.CloseWrite()
	if got, err := io.ReadAll(client); string(got) != "asked answered" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestUDPSkipsADeadTargetAndKeepsClientsApart(t *testing.T) {
	server := keep[*net.UDPConn](t)(net.ListenUDP("udp", &net.UDPAddr{IP: loopback}))
	go func() {
		for buffer := make([]byte, 16); ; {
			n, from, err := server.ReadFromUDP(buffer)
			if err != nil {
				return
			}
			_, _ = server.WriteToUDP(buffer[:n], from)
		}
	}()
	front := keep[*net.UDPConn](t)(net.ListenUDP("udp", &net.UDPAddr{IP: loopback}))
	go relayUDP(front, secondOfTwo(t, server.LocalAddr()))

	clients := map[string]*net.UDPConn{}
	for _, name := range []string{"one", "two"} {
		clients[name] = keep[*net.UDPConn](t)(net.DialUDP("udp", nil, front.LocalAddr().(*net.UDPAddr)))
		_, _ = clients[name].Write([]byte(name))
	}
	for name, client := range clients {
		_ = client.SetReadDeadline(time.Now().Add(time.Minute))
		buffer := make([]byte, 16)
		if n, err := client.Read(buffer); string(buffer[:n]) != name {
			t.Errorf("%s got %q (%v)", name, buffer[:n], err)
		}
	}
}

func TestTCPWaitsForATargetAndAnnouncesItsClient(t *testing.T) {
	server := keep[*net.TCPListener](t)(net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}))
	front := keep[*net.TCPListener](t)(net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}))
	// Each reading of a pipe takes one writing, so the first round is sure to find no target.
	to := &targets{file: filepath.Join(t.TempDir(), "targets")}
	if err := syscall.Mkfifo(to.file, 0o600); err != nil {
		t.Fatal(err)
	}
	go relayTCP(front, to)
	client := keep[*net.TCPConn](t)(net.DialTCP("tcp", nil, front.Addr().(*net.TCPAddr)))
	_, _ = client.Write([]byte("asked"))
	_ = client.CloseWrite()
	pipe, err := os.OpenFile(to.file, os.O_WRONLY, 0)
	if err == nil {
		_, err = pipe.WriteString("wait=1m\n")
		second := fmt.Appendf(nil, "announce=%d\n127.0.0.1:1\n", server.Addr().(*net.TCPAddr).Port)
		err = errors.Join(err, os.WriteFile(to.file+".next", second, 0o600), os.Rename(to.file+".next", to.file), pipe.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = server.SetDeadline(time.Now().Add(time.Minute))
	got, err := io.ReadAll(keep[net.Conn](t)(server.Accept()))
	want := fmt.Sprintf("PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\r\nasked", client.LocalAddr().(*net.TCPAddr).Port, front.Addr().(*net.TCPAddr).Port)
	if string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
