package tunnel

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
)

// route makes the link lead to each peer and its pods, and nowhere else.
func route(link netlink.Link, source netip.Addr, peers map[string]hosts.Peer) (failures error) {
	index, wanted := link.Attrs().Index, map[string]bool{}
	for name, peer := range peers {
		side, hardware := network.NodeSide(peer.Pods).AsSlice(), hardwareAddress(peer.Pods)
		err := errors.Join(
			netlink.NeighSet(&netlink.Neigh{
				LinkIndex: index, Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF, State: netlink.NUD_PERMANENT,
				HardwareAddr: hardware, IP: peer.Host.AsSlice(), VNI: identifier(peer.Pods),
			}),
			netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, HardwareAddr: hardware, IP: side}))
		wanted[hardware.String()] = true
		for _, to := range []netip.Prefix{peer.Pods, netip.PrefixFrom(peer.Address, 32)} {
			wanted[to.String()] = true
			err = errors.Join(err, netlink.RouteReplace(&netlink.Route{
				LinkIndex: index, Dst: ipNet(to), Gw: side, Src: source.AsSlice(), Flags: int(netlink.FLAG_ONLINK),
			}))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("routing to node %s at %s: %w", name, peer.Host, err))
		}
	}
	if err := prune(link, wanted); err != nil {
		failures = errors.Join(failures, fmt.Errorf("removing the routes to nodes that have gone: %w", err))
	}
	return failures
}

// prune removes the routes and neighbours whose destination or hardware address is not wanted.
func prune(link netlink.Link, wanted map[string]bool) error {
	routes, failures := netlink.RouteList(link, netlink.FAMILY_V4)
	for _, route := range routes {
		if !wanted[route.Dst.String()] {
			failures = errors.Join(failures, netlink.RouteDel(&route))
		}
	}
	for _, family := range []int{unix.AF_INET, unix.AF_BRIDGE} {
		neighbours, err := netlink.NeighList(link.Attrs().Index, family)
		for _, neighbour := range neighbours {
			if !wanted[neighbour.HardwareAddr.String()] {
				err = errors.Join(err, netlink.NeighDel(&neighbour))
			}
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
