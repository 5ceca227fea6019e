// Package sockets lists what listens in a network namespace, from the kernel's tables in /proc.
package sockets

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Socket waits for connections or datagrams.
type Socket struct {
	// Protocol is TCP or UDP.
	Protocol string
	netip.AddrPort
}

// A TCP socket has a state for listening. A UDP socket that has no peer shows as closed.
var tables = []struct{ file, protocol, state string }{
	{"tcp", "TCP", "0A"}, {"tcp6", "TCP", "0A"}, {"udp", "UDP", "07"}, {"udp6", "UDP", "07"},
}

// Listening returns the sockets in the network namespace of a process. root holds proc.
func Listening(root fs.FS, pid int) (found []Socket, err error) {
	for _, table := range tables {
		text, err := fs.ReadFile(root, fmt.Sprintf("proc/%d/net/%s", pid, table.file))
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(table.file, "6") {
			continue // The kernel has no IPv6.
		}
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			columns := strings.Fields(line)
			if len(columns) < 4 || columns[3] != table.state {
				continue
			}
			local, ok := parse(columns[1])
			if !ok {
				return nil, fmt.Errorf("the kernel's table %s has %q in place of an address", table.file, columns[1])
			}
			// Workers that share a port have a socket each.
			if socket := (Socket{table.protocol, local}); !slices.Contains(found, socket) {
				found = append(found, socket)
			}
		}
	}
	return found, nil
}

// parse reads ADDRESS:PORT in hexadecimal. The address is printed as 32-bit words of the host's byte order.
func parse(text string) (netip.AddrPort, bool) {
	addressText, portText, _ := strings.Cut(text, ":")
	raw, addressErr := hex.DecodeString(addressText)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, ok := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), ok && addressErr == nil && portErr == nil
}
