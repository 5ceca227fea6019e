package podnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const podLink = "eth0"

// Wire connects the network namespace of process pid to the agent's own, with a veth pair and a
// route each way. It leaves a pair that is already in place as it is, so no packet is lost.
func Wire(pid int, address netip.Addr, within netip.Prefix) error {
	namespace, pod, err := enter(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	defer pod.Close()
	outer, inner, err := pair(pod, namespace, fmt.Sprintf("pod%x", address.As4()))
	if err != nil {
		return fmt.Errorf("making the pod's link: %w", err)
	}
	gateway := nodeSide(within)
	err = errors.Join(
		fit(pod, outer, inner),
		netlink.AddrReplace(outer, &netlink.Addr{IPNet: single(gateway)}),
		pod.AddrReplace(inner, &netlink.Addr{IPNet: single(address)}),
		netlink.LinkSetUp(outer),
		pod.LinkSetUp(inner),
		pod.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}}),
		netlink.RouteReplace(&netlink.Route{LinkIndex: outer.Attrs().Index, Dst: single(address), Src: nodeAddress(), Scope: netlink.SCOPE_LINK}),
		pod.RouteReplace(&netlink.Route{LinkIndex: inner.Attrs().Index, Dst: single(gateway), Scope: netlink.SCOPE_LINK}),
		pod.RouteReplace(&netlink.Route{LinkIndex: inner.Attrs().Index, Gw: gateway.AsSlice()}),
	)
	if err != nil {
		return fmt.Errorf("routing %s: %w", address, err)
	}
	return nil
}

// RaiseLoopback does the part of Wire that CNI plugins leave to the runtime.
func RaiseLoopback(pid int) error {
	namespace, pod, err := enter(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	defer pod.Close()
	return pod.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}})
}

func enter(pid int) (netns.NsHandle, *netlink.Handle, error) {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return namespace, nil, fmt.Errorf("opening the sandbox's network namespace: %w", err)
	}
	pod, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return namespace, nil, errors.Join(fmt.Errorf("entering the sandbox's network namespace: %w", err), namespace.Close())
	}
	return namespace, pod, nil
}

// pair returns the node's and the pod's end of their link.
func pair(pod *netlink.Handle, namespace netns.NsHandle, name string) (outer, inner netlink.Link, err error) {
	outer, outerErr := netlink.LinkByName(name)
	inner, innerErr := pod.LinkByName(podLink)
	if outerErr == nil && innerErr == nil && inner.Attrs().ParentIndex == outer.Attrs().Index {
		return outer, inner, nil
	}
	// One end alone belongs to a namespace that is on its way out, and may go by itself meanwhile.
	if outerErr == nil {
		_ = netlink.LinkDel(outer)
	}
	if innerErr == nil {
		_ = pod.LinkDel(inner)
	}
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name, veth.PeerName, veth.PeerNamespace = name, podLink, netlink.NsFd(namespace)
	if err := netlink.LinkAdd(veth); err != nil {
		return nil, nil, err
	}
	inner, err = pod.LinkByName(podLink)
	return veth, inner, err
}

func single(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(32, 32)}
}

// SharedWith reports whether process pid is in the agent's network namespace.
func SharedWith(pid int) (bool, error) {
	own, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return false, err
	}
	other, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	return own == other, err
}
