package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"
)

const (
	// dialTimeout leaves room for one lost SYN before the next node is tried.
	dialTimeout = 1500 * time.Millisecond
	// roundPause separates the rounds of a connection that waits for a target to come back.
	roundPause = 100 * time.Millisecond
)

// forward relays a port until ctx ends. It prints "listening" once it does, which is how the agent
// knows: the engine accepts connections on a published port whether or not anybody is behind it.
func forward(ctx context.Context, protocol, port, file string) error {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return fmt.Errorf("the port must be a number up to 65535, not %q", port)
	}
	to := &targets{file: file}
	switch protocol {
	case "tcp":
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: int(number)})
		if err != nil {
			return err
		}
		go relayTCP(listener, to)
	case "udp":
		conn, err := net.ListenUDP("udp", &net.UDPAddr{Port: int(number)})
		if err != nil {
			return err
		}
		go relayUDP(conn, to)
	default:
		return errUsage
	}
	fmt.Println("listening")
	<-ctx.Done()
	return nil
}

func relayTCP(listener *net.TCPListener, to *targets) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			slog.Warn("cannot accept a connection", "error", err)
			time.Sleep(attemptPause)
			continue
		}
		go connect(client, to)
	}
}

func connect(client *net.TCPConn, to *targets) {
	defer client.Close()
	server := reach(client, to)
	if server == nil {
		// A reset is the nearest thing to a refusal that an accepted connection can get.
		_ = client.SetLinger(0)
		return
	}
	defer server.Close()
	sent := make(chan struct{})
	go func() {
		pour(server, client)
		close(sent)
	}()
	pour(client, server)
	<-sent
}

// reach returns a client's connection to the first target that takes one, or nil.
func reach(client net.Conn, to *targets) *net.TCPConn {
	for start := time.Now(); ; time.Sleep(roundPause) {
		now := to.read()
		for _, target := range now.inOrder {
			conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(target.Addr(), cmp.Or(now.announce, target.Port())).String(), dialTimeout)
			if err != nil {
				continue
			}
			if to.good.Store(&target); now.announce != 0 {
				_, _ = io.WriteString(conn, announcement(client)) // The relay notices a broken connection.
			}
			return conn.(*net.TCPConn)
		}
		if time.Since(start) >= now.wait {
			return nil
		}
	}
}

// announcement is the line with which version 1 of the PROXY protocol begins a connection.
func announcement(client net.Conn) string {
	from, to := client.RemoteAddr().(*net.TCPAddr), client.LocalAddr().(*net.TCPAddr)
	family := "TCP4"
	if from.IP.To4() == nil {
		family = "TCP6"
	}
	return fmt.Sprintf("PROXY %s %s %s %d %d\r\n", family, from.IP, to.IP, from.Port, to.Port)
}

// pour copies one direction, and passes on its end while the other direction stays open.
func pour(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		// One side has broken off. What it sent before may still be on its way in the other
		// direction, so that gets a moment to finish.
		soon := time.Now().Add(time.Second)
		_, _ = to.SetDeadline(soon), from.SetDeadline(soon)
	}
	_ = to.CloseWrite()
}
