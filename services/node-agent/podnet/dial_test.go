package podnet

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestWhichAddressesArePods(t *testing.T) {
	for address, want := range map[string]bool{
		"10.244.0.2": true, "10.244.255.254": true,
		"10.244.3.1": false, "10.245.0.2": false, "10.96.0.1": false, "127.0.0.1": false, "0.0.0.0": false, "::1": false, "::ffff:10.244.0.2": false,
	} {
		if got := isPodAddress(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}

func TestDialRefusesAServerThatIsNoPod(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if _, err := Dial(t.Context(), netip.MustParseAddrPort(listener.Addr().String())); err == nil || !strings.Contains(err.Error(), "not a pod's address") {
		t.Errorf("error = %v", err)
	}
}
