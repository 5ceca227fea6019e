package podnet

import (
	"net"

	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/internal/network"
)

// nodeAddress returns the source of the node's default route, or nil. The routes to pods must have
// the same: a hostNetwork pod that answers a datagram from another address is not heard.
func nodeAddress() net.IP {
	routes, err := netlink.RouteGet(network.API.AsSlice())
	if err != nil || len(routes) == 0 {
		return nil
	}
	return routes[0].Src
}
