package sockets

import (
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestItFindsWhatListensAndNotWhatIsConnected(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has these tables")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer server.Close()
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	defer datagrams.Close()
	client, err := net.Dial("tcp", server.Addr().String())
	check(err)
	defer client.Close()

	found, err := Listening(os.DirFS("/"), os.Getpid())
	check(err)
	for socket, want := range map[Socket]bool{
		{"TCP", netip.MustParseAddrPort(server.Addr().String())}:         true,
		{"UDP", netip.MustParseAddrPort(datagrams.LocalAddr().String())}: true,
		{"TCP", netip.MustParseAddrPort(client.LocalAddr().String())}:    false,
	} {
		if slices.Contains(found, socket) != want {
			t.Errorf("%v is listed: want %t", socket, want)
		}
	}
}

func TestAnAddressThatIsCutShortIsRefused(t *testing.T) {
	for _, text := range []string{"", "0100007F", "00007F:0050", "0100007F:10000"} {
		if got, ok := parse(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
