package kernel

import (
	"errors"
	"fmt"
	"net/netip"

	mdnetlink "github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

var (
	lo          = &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback, Name: "lo"}}
	loopbackNet = netip.MustParsePrefix("127.0.0.0/8")
)

func (k *Kernel) putOnLoopback(address netip.Addr) error {
	if err := k.handle.AddrReplace(lo, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, 32)), Scope: unix.RT_SCOPE_HOST}); err != nil {
		return fmt.Errorf("putting the address %s on lo: %w", address, err)
	}
	return nil
}

// takeSide gives the node its address among the pods even while it has no pod, for Ingresses to
// send from. One from an earlier range goes, because that may be another node's now.
func (k *Kernel) takeSide(side netip.Addr) error {
	present, err := k.handle.AddrList(lo, netlink.FAMILY_V4)
	if err != nil {
		return fmt.Errorf("listing the addresses of lo: %w", err)
	}
	for _, old := range present {
		if address := addressOf(old.IP); network.Pods.Contains(address) && address != side {
			err = errors.Join(err, k.handle.AddrDel(lo, &old))
		}
	}
	if side.IsValid() {
		err = errors.Join(err, k.putOnLoopback(side))
	}
	return err
}

// routeLoopback lets packets from the node's loopback addresses take the links of the pods that
// have a hostPort there. The pods gain nothing: the node refuses them before it looks at the address.
func (k *Kernel) routeLoopback(next rules.Ruleset) error {
	for frontend, backends := range next.Backends {
		if !frontend.Addr().IsLoopback() {
			continue
		}
		routes, err := k.handle.RouteGet(backends[0].Addr().AsSlice())
		if err != nil || len(routes) == 0 || routes[0].LinkIndex == k.uplink.index {
			continue // The pod has gone.
		}
		if err := k.setRouteLocalnet(routes[0].LinkIndex); err != nil && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("opening the hostPort %s: %w", frontend, err)
		}
	}
	return nil
}

// setRouteLocalnet uses netlink, because /proc/sys is read-only in a container.
func (k *Kernel) setRouteLocalnet(link int) error {
	const routeLocalnet = 26 // From the kernel's ip.h.
	config := &mdnetlink.Config{}
	if k.namespace.IsOpen() {
		config.NetNS = int(k.namespace)
	}
	conn, err := mdnetlink.Dial(unix.NETLINK_ROUTE, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	header, settings := nl.NewIfInfomsg(unix.AF_UNSPEC), nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	header.Index = int32(link)
	settings.AddRtAttr(unix.AF_INET, nil).AddRtAttr(unix.IFLA_INET_CONF, nil).AddRtAttr(routeLocalnet, native(1))
	_, err = conn.Execute(mdnetlink.Message{
		Header: mdnetlink.Header{Type: unix.RTM_SETLINK, Flags: mdnetlink.Request | mdnetlink.Acknowledge},
		Data:   append(header.Serialize(), settings.Serialize()...),
	})
	return err
}
