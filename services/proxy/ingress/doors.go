package ingress

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"wherry.dev/wherry/services/internal/network"
)

// Door is a port at which requests arrive.
type Door struct {
	*net.TCPListener
	TLS bool
	// Announced says that each connection begins with a line of the PROXY protocol.
	Announced bool
}

// Listen opens a node's doors.
func Listen(address netip.Addr) (doors []Door, err error) {
	for port, door := range map[uint16]Door{
		network.IngressHTTP: {}, network.IngressHTTPS: {TLS: true},
		network.AnnouncedHTTP: {Announced: true}, network.AnnouncedHTTPS: {TLS: true, Announced: true},
	} {
		if door.TCPListener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port))); err != nil {
			for _, open := range doors {
				_ = open.Close()
			}
			return nil, fmt.Errorf("listening for Ingresses: %w", err)
		}
		doors = append(doors, door)
	}
	return doors, nil
}

func (d Door) listener(config *tls.Config) (listener net.Listener) {
	if listener = d.TCPListener; d.Announced {
		listener = announcedListener{d.TCPListener}
	}
	if d.TLS {
		return tls.NewListener(listener, config)
	}
	return listener
}

type announcedListener struct{ *net.TCPListener }

func (l announcedListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	announced := &announcedConn{Conn: conn, reader: bufio.NewReaderSize(conn, longestAnnouncement)}
	announced.client = sync.OnceValues(announced.readClient)
	return announced, nil
}

// longestAnnouncement is the protocol's limit.
const longestAnnouncement = 107

// announcedConn reads its first line when it is first used, so that a silent client holds up no other.
type announcedConn struct {
	net.Conn
	reader *bufio.Reader
	client func() (net.Addr, error)
}

func (c *announcedConn) readClient() (net.Addr, error) {
	defer time.AfterFunc(headerTimeout, func() { _ = c.Close() }).Stop()
	line, err := c.reader.ReadSlice('\n')
	if words := strings.Fields(string(line)); err == nil && len(words) == 6 && words[0] == "PROXY" {
		if client, err := netip.ParseAddrPort(net.JoinHostPort(words[2], words[4])); err == nil {
			return net.TCPAddrFromAddrPort(client), nil
		}
	}
	_ = c.Close()
	return c.Conn.RemoteAddr(), errors.New("the connection does not begin with a PROXY line")
}

func (c *announcedConn) RemoteAddr() net.Addr {
	client, _ := c.client()
	return client
}

func (c *announcedConn) Read(into []byte) (int, error) {
	if _, err := c.client(); err != nil {
		return 0, err
	}
	return c.reader.Read(into)
}

// CloseWrite lets an error page reach a client that is still sending.
func (c *announcedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
