package main

import (
	"net/netip"

	"github.com/vishvananda/netlink"
)

// blackhole is the type of a route that drops its packets.
const blackhole = 6

// reroute adds or removes, in the container's own network namespace, a route to nowhere for each address.
func reroute(change func(*netlink.Route) error, addresses []string) error {
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return err
		}
		if err := change(&netlink.Route{Dst: netlink.NewIPNet(address.AsSlice()), Type: blackhole}); err != nil {
			return err
		}
	}
	return nil
}

func cut(addresses []string) error { return reroute(netlink.RouteReplace, addresses) }

func mend(addresses []string) error { return reroute(netlink.RouteDel, addresses) }
