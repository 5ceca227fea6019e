package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// dialTimeout leaves room for one lost SYN before the next node is tried.
const dialTimeout = 1500 * time.Millisecond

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

// targets is where to relay to. The file is read for each new connection, so that nodes can come
// and go without a restart, which would break the open ones.
type targets struct {
	file string
	// good is the target that last worked. Trying it first makes a lost node cost one timeout.
	good atomic.Pointer[netip.AddrPort]
}

func (t *targets) inOrder() []netip.AddrPort {
	text, err := os.ReadFile(t.file)
	if err != nil {
		slog.Warn("cannot read the targets", "error", err)
	}
	var list []netip.AddrPort
	for line := range strings.FieldsSeq(string(text)) {
		if target, err := netip.ParseAddrPort(line); err == nil {
			list = append(list, target)
		}
	}
	if good := t.good.Load(); good != nil {
		if i := slices.Index(list, *good); i > 0 {
			list = slices.Concat(list[i:], list[:i])
		}
	}
	return list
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
	for _, target := range to.inOrder() {
		conn, err := net.DialTimeout("tcp", target.String(), dialTimeout)
		if err != nil {
			continue
		}
		to.good.Store(&target)
		server := conn.(*net.TCPConn)
		sent := make(chan struct{})
		go func() {
			pour(server, client)
			close(sent)
		}()
		pour(client, server)
		<-sent
		_ = server.Close()
		return
	}
	// A reset is the nearest thing to a refusal that an accepted connection can get.
	_ = client.SetLinger(0)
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
