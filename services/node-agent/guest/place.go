package guest

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/docker"
)

// ownSettings may be given to the command, in place of the server's.
var ownSettings = []string{
	"WHERRY_PUBLIC_HOST", "WHERRY_HOST_ADDRESS", "WHERRY_HOST_PORTS", "WHERRY_NODE_SIZE", "WHERRY_EVICTION", "WHERRY_IMAGES",
	"WHERRY_DNS_UPSTREAM", "WHERRY_LOG_LEVEL", "WHERRY_LOG_FORMAT",
}

// place is a host's in a cluster.
type place struct {
	node, token string
	terms       join.Terms
	server      hosts.Server
	// address is the one from which the host reaches the server.
	address netip.Addr
}

// The node knows the server by the name that the gateway's certificate always has.
func (p place) gatewayURL() string { return fmt.Sprint("https://gateway:", p.server.API.Port()) }

// define returns the node, with any of ownSettings that given has.
func (p place) define(given func(name string) string) (docker.Guest, error) {
	holder := map[string]string{"WHERRY_CLUSTER": p.terms.Cluster, "WHERRY_NODE": p.node}
	all := map[string]string{}
	maps.Copy(all, p.terms.Settings)
	maps.Copy(all, holder)
	maps.Copy(all, map[string]string{
		"WHERRY_JOIN_TOKEN": p.token, "WHERRY_GATEWAY_URL": p.gatewayURL(), "WHERRY_GATEWAY": fmt.Sprint("gateway:", p.server.RPC.Port()),
		hosts.APISetting: p.server.API.String(), hosts.RPCSetting: p.server.RPC.String(), "NATS_URL": service.NoNATS,
		"WHERRY_ANCHOR_IMAGE": join.GuestAnchorImage, "WHERRY_HOST_PORTS": "on", "WHERRY_PUBLIC_HOST": p.address.String(),
	})
	// One of the server's own addresses is no use here.
	if address, _ := netip.ParseAddr(all["WHERRY_HOST_ADDRESS"]); address.IsGlobalUnicast() {
		all["WHERRY_HOST_ADDRESS"] = p.address.String()
	}
	for _, name := range ownSettings {
		all[name] = cmp.Or(given(name), all[name])
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	if address, _ := netip.ParseAddr(all["WHERRY_PUBLIC_HOST"]); !address.Is4() || !address.IsGlobalUnicast() {
		return docker.Guest{}, fmt.Errorf("the other hosts cannot reach this one at %q: give `wherry node token` its IPv4 address with --address", all["WHERRY_PUBLIC_HOST"])
	}
	_, err := capacity.New(nil, all["WHERRY_NODE_SIZE"], all["WHERRY_EVICTION"])
	return docker.Guest{
		Admission: p.terms.Admission, Network: p.terms.Network, Gateway: p.server.API.Addr(), Image: join.GuestImage,
		Socket: cmp.Or(given("WHERRY_DOCKER_SOCKET"), socket), Settings: map[string]map[string]string{"holder": holder, "agent": all, "proxy": all},
	}, err
}

// checkNetwork keeps the node's Docker network from taking addresses that the host uses.
func (p place) checkNetwork(own []net.Addr) error {
	used := []netip.Prefix{netip.PrefixFrom(p.server.API.Addr(), 32)}
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			used = append(used, prefix)
		}
	}
	for _, prefix := range used {
		if prefix.Overlaps(p.terms.Network) {
			return fmt.Errorf("the node's network, %s, overlaps %s, which this host uses: run `wherry node rm %s`, set %s on the server to a free range, and ask for a new token",
				p.terms.Network, prefix, p.node, network.HostsSetting)
		}
	}
	return nil
}
