package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
)

const (
	// overhead is the outer IPv4, UDP and VXLAN headers, and the inner Ethernet one.
	overhead = 20 + 8 + 8 + 14
	// ethernetMTU is also the most that pods get, because the engine's own networks have it.
	ethernetMTU = 1500
)

// A node's identifier and hardware address follow from its range of pods. So nothing is learnt or
// flooded, and the nodes of one host can share its port.
func identifier(pods netip.Prefix) int {
	a := pods.Addr().As4()
	return int(a[0])<<16 | int(a[1])<<8 | int(a[2])
}

func hardwareAddress(pods netip.Prefix) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x77}, network.NodeSide(pods).AsSlice()...)
}

// openHost opens the network namespace of the holder's parent. That is the engine's, which need not be process 1's.
func openHost(holder int) (*netlink.Handle, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", holder))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, unreadable := strconv.Atoi(number)
	if err = cmp.Or(err, unreadable); err != nil {
		return nil, fmt.Errorf("finding the parent of the node's holder: %w", err)
	}
	namespace, err := netns.GetFromPid(parent)
	if err != nil {
		return nil, fmt.Errorf("opening the host's network namespace: %w", err)
	}
	defer namespace.Close()
	return netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
}

// mtuTowards returns the largest packet that fits, once wrapped, on the host's way to each peer that it has one to.
func mtuTowards(host *netlink.Handle, peers map[string]hosts.Peer) (mtu int, failures error) {
	mtu = ethernetMTU + overhead
	for name, peer := range peers {
		routes, err := host.RouteGet(peer.Host.AsSlice())
		var link netlink.Link
		if err == nil {
			link, err = host.LinkByIndex(routes[0].LinkIndex)
		}
		if err != nil {
			failures, mtu = errors.Join(failures, fmt.Errorf("finding the way to %s, the host of node %s: %w", peer.Host, name, err)), min(mtu, ethernetMTU)
			continue
		}
		mtu = min(mtu, cmp.Or(routes[0].MTU, link.Attrs().MTU))
	}
	return mtu - overhead, failures
}

// keepLink leaves a link that is already in place as it is, so no packet is lost.
func keepLink(host *netlink.Handle, pods netip.Prefix, address netip.Addr, mtu int) (netlink.Link, error) {
	link, err := netlink.LinkByName(hosts.TunnelLink)
	if present, ok := link.(*netlink.Vxlan); err != nil || !ok || present.VxlanId != identifier(pods) {
		if link, err = makeLink(host, pods, mtu); err != nil {
			return nil, err
		}
	}
	// With the node's own address on it, what is masqueraded looks as it does on the engine's network.
	err = errors.Join(netlink.LinkSetMTU(link, mtu), netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, 32))}), netlink.LinkSetUp(link))
	if err != nil {
		return nil, fmt.Errorf("opening the host's UDP port %d for the link %s: %w", hosts.TunnelPort, hosts.TunnelLink, err)
	}
	return link, nil
}

func makeLink(host *netlink.Handle, pods netip.Prefix, mtu int) (netlink.Link, error) {
	if err := removeLink(); err != nil {
		return nil, err
	}
	node, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer node.Close()
	link := &netlink.Vxlan{LinkAttrs: netlink.NewLinkAttrs(), VxlanId: identifier(pods), Port: hosts.TunnelPort, UDPCSum: true}
	link.Name, link.MTU, link.HardwareAddr, link.Namespace = hosts.TunnelLink, mtu, hardwareAddress(pods), netlink.NsFd(node)
	switch err := host.LinkAdd(link); {
	case errors.Is(err, unix.EEXIST):
		return nil, fmt.Errorf("the host has another VXLAN link with the identifier %d: that of this node's last run, or of another cluster with the same pod range", link.VxlanId)
	case err != nil:
		return nil, fmt.Errorf("making a VXLAN link, which the host's kernel must support: %w", err)
	}
	return netlink.LinkByName(hosts.TunnelLink)
}

func removeLink() error {
	link, err := netlink.LinkByName(hosts.TunnelLink)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil
	}
	if err == nil {
		err = netlink.LinkDel(link)
	}
	return err
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}
