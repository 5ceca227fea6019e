package guest

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
)

func east(servers map[string]string) place {
	return place{
		node: "east", token: "secret", address: netip.MustParseAddr("192.0.2.20"),
		server: hosts.Server{API: netip.MustParseAddrPort("192.0.2.10:6443"), RPC: netip.MustParseAddrPort("192.0.2.10:7443")},
		terms:  join.Terms{Cluster: "wherry", Network: netip.MustParsePrefix("10.243.0.0/24"), Settings: servers},
	}
}

func TestASettingIsTheCommandsOrElseTheServers(t *testing.T) {
	for _, c := range []struct{ name, servers, given, want, refusal string }{
		{name: "WHERRY_IMAGES", servers: "strict", want: "strict"},
		{name: "WHERRY_IMAGES", servers: "strict", given: "local", want: "local"},
		{name: "WHERRY_POD_RANGE", servers: "10.200.0.0/16", given: "10.1.0.0/16", want: "10.200.0.0/16"},
		{name: "WHERRY_HOST_ADDRESS", servers: "0.0.0.0", want: "0.0.0.0"},
		{name: "WHERRY_HOST_ADDRESS", servers: "192.0.2.10", want: "192.0.2.20"},
		{name: "WHERRY_PUBLIC_HOST", want: "192.0.2.20"},
		{name: "WHERRY_PUBLIC_HOST", given: "127.0.0.1", refusal: "--address"},
		{name: "WHERRY_NODE_SIZE", given: "cpu=lots", refusal: "WHERRY_NODE_SIZE"},
	} {
		node, err := east(map[string]string{c.name: c.servers}).define(func(name string) string { return map[string]string{c.name: c.given}[name] })
		if got := node.Settings["agent"][c.name]; (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || err == nil && got != c.want {
			t.Errorf("%+v: got %q and %v", c, got, err)
		}
		if err == nil && len(node.Settings["holder"]) != 2 {
			t.Errorf("a change to any of these would restart the pods: %v", node.Settings["holder"])
		}
	}
}

func TestTheNodesNetworkMustNotBeOneOfTheHosts(t *testing.T) {
	for text, collides := range map[string]bool{"10.0.0.0/8": true, "10.243.0.128/25": true, "10.243.1.0/24": false, "fe80::/64": false} {
		_, own, _ := net.ParseCIDR(text)
		if err := east(nil).checkNetwork([]net.Addr{own}); (err != nil) != collides {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
