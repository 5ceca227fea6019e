package ingress

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// drainLimit is within the ten seconds that the engine gives a container to stop.
	drainLimit = 8 * time.Second
	// parting is how long a connection has for one more request, whose answer tells its client to close it.
	parting   = time.Second
	drainStep = 20 * time.Millisecond
)

func (s *Server) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	default:
	}
}

// drain answers every request that has a connection. http.Server's Shutdown would reset the
// connections that the kernel has accepted and it has not, and drop a request that it is reading.
func (s *Server) drain(server *http.Server, doors []Door, accepting *sync.WaitGroup) {
	start := time.Now()
	await := func(limit time.Duration, done func() bool) {
		for !done() && time.Since(start) < limit {
			time.Sleep(drainStep)
		}
	}
	s.draining.Store(true)
	for _, door := range doors {
		if err := door.seal(); err != nil {
			slog.Debug("could not stop new connections", "error", err)
		}
	}
	time.Sleep(drainStep) // For the handshakes that have begun.
	for _, door := range doors {
		await(drainLimit, door.empty)
		_ = door.Close()
	}
	accepting.Wait()
	unused := func() bool { return s.connections.Load() <= 0 }
	await(time.Since(start)+parting, unused)
	// This closes the idle connections. HTTP/2 has had a GOAWAY if it was in use.
	server.SetKeepAlivesEnabled(false)
	await(drainLimit, func() bool { return unused() || s.requests.Load() == 0 && time.Since(start) > 2*parting })
	_ = server.Close()
}

// seal has the kernel ignore new connections, whose clients try again, and finish those that have begun.
func (d Door) seal() error {
	const flags, syn = 13, 0x02 // In the TCP header.
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flags},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
	}
	return d.control(func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
}

// empty reports whether no connection waits to be accepted.
func (d Door) empty() bool {
	var info *unix.TCPInfo
	err := d.control(func(fd int) (err error) {
		info, err = unix.GetsockoptTCPInfo(fd, unix.SOL_TCP, unix.TCP_INFO)
		return err
	})
	// On a listener this field is the length of the queue.
	return err != nil || info.Unacked == 0
}

func (d Door) control(do func(fd int) error) error {
	conn, err := d.SyscallConn()
	if err != nil {
		return err
	}
	return control(conn, do)
}

func control(conn syscall.RawConn, do func(fd int) error) error {
	var failure error
	err := conn.Control(func(fd uintptr) { failure = do(int(fd)) })
	return errors.Join(err, failure)
}
