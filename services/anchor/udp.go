package main

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// flowIdle is how long a client keeps its flow without a datagram in either direction.
	flowIdle = time.Minute
	// maxFlows bounds memory. A datagram from one more client is dropped.
	maxFlows    = 4096
	maxDatagram = 65535
)

// flow is the traffic of one UDP client.
type flow struct {
	mu     sync.Mutex
	server net.Conn
	// last is sent again to the next target if this one turns out to refuse it.
	last []byte
}

func relayUDP(listener *net.UDPConn, to *targets) {
	var mu sync.Mutex
	flows := map[netip.AddrPort]*flow{}
	buffer := make([]byte, maxDatagram)
	for {
		n, client, err := listener.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		mu.Lock()
		f := flows[client]
		if f == nil && len(flows) < maxFlows {
			f = &flow{}
			flows[client] = f
			// The lock is held until the flow has a server, so that no datagram overtakes the first.
			f.mu.Lock()
			f.last = bytes.Clone(buffer[:n])
			go func() {
				f.run(to, func(reply []byte) { _, _ = listener.WriteToUDPAddrPort(reply, client) })
				mu.Lock()
				defer mu.Unlock()
				delete(flows, client)
			}()
			mu.Unlock()
			continue
		}
		mu.Unlock()
		if f != nil {
			f.send(buffer[:n])
		}
	}
}

func (f *flow) send(datagram []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = append(f.last[:0], datagram...)
	if f.server != nil {
		f.flush()
	}
}

func (f *flow) flush() {
	_ = f.server.SetReadDeadline(time.Now().Add(flowIdle))
	if _, err := f.server.Write(f.last); err != nil {
		// This write may have taken the error that the reader is waiting for.
		_ = f.server.Close()
	}
}

// run passes replies back until the flow is idle or every target has failed. It is called with
// the flow locked, and leaves it unlocked.
func (f *flow) run(to *targets, reply func([]byte)) {
	defer f.mu.Unlock()
	buffer := make([]byte, maxDatagram)
	for _, target := range to.read().inOrder {
		server, err := (&net.Dialer{Control: reportUnreachable}).Dial("udp", target.String())
		if err != nil {
			continue
		}
		f.server = server
		f.flush()
		f.mu.Unlock()
		for err == nil {
			var n int
			if n, err = server.Read(buffer); err == nil {
				to.good.Store(&target)
				_ = server.SetReadDeadline(time.Now().Add(flowIdle))
				reply(buffer[:n])
			}
		}
		f.mu.Lock()
		_ = server.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}

// reportUnreachable makes a lost host an error on the socket, as a closed port already is.
func reportUnreachable(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_RECVERR, 1) })
}
