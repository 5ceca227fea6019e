package kernel

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/proxy/rules"
)

// routeProtocol marks the routes that are the proxy's. No routing daemon uses the number.
const routeProtocol = 87

// uplink is the link to the network that the nodes and the control plane share.
type uplink struct {
	index   int
	address netip.Prefix
	// host is the router of the default route, which is the engine's host.
	host netip.Addr
}

// findUplink returns the link of the default route.
func findUplink(handle *netlink.Handle) (uplink, error) {
	routes, err := handle.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST)
	if err != nil {
		return uplink{}, fmt.Errorf("listing the node's routes: %w", err)
	}
	for _, route := range routes {
		addresses, err := handle.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: route.LinkIndex}}, netlink.FAMILY_V4)
		if err != nil {
			return uplink{}, fmt.Errorf("listing the node's addresses: %w", err)
		}
		if len(addresses) > 0 {
			return uplink{route.LinkIndex, prefixOf(addresses[0].IPNet), addressOf(route.Gw)}, nil
		}
	}
	return uplink{}, errors.New("this network namespace has no default route; the node's holder has probably stopped, and the proxy must start again to join its new namespace")
}

// Check fails once the namespace is no longer the node's. When a holder restarts, the engine takes
// the uplink away from those who had joined it.
func (k *Kernel) Check() error {
	now, err := findUplink(k.handle)
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil // A pod came or went meanwhile. The next check will tell.
	}
	if err == nil && now != k.uplink {
		return fmt.Errorf("the node's link has changed (its address was %s and is %s); the proxy must start again", k.uplink.address, now.address)
	}
	return err
}

// route makes the proxy's routes those to next's peers.
func (k *Kernel) route(previous *rules.Ruleset, next rules.Ruleset) error {
	if previous != nil && maps.Equal(previous.Peers, next.Peers) {
		return nil
	}
	present, err := k.handle.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return fmt.Errorf("listing the routes to other nodes: %w", err)
	}
	var failures []error
	for pods, peer := range next.Peers {
		if err := k.handle.RouteReplace(&netlink.Route{Dst: ipNet(pods), Gw: peer.AsSlice(), LinkIndex: k.uplink.index, Protocol: routeProtocol}); err != nil {
			failures = append(failures, fmt.Errorf("routing %s through %s: %w", pods, peer, err))
		}
	}
	for _, route := range present {
		if _, wanted := next.Peers[prefixOf(route.Dst)]; wanted {
			continue
		}
		if err := k.handle.RouteDel(&route); err != nil {
			failures = append(failures, fmt.Errorf("removing the route to %s: %w", route.Dst, err))
		}
	}
	return errors.Join(failures...)
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}

func prefixOf(n *net.IPNet) netip.Prefix {
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(addressOf(n.IP), bits)
}

func addressOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
