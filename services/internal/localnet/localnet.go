// Package localnet prepares a pod's link for a hostPort on its node's loopback.
package localnet

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	mdnetlink "github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Route lets packets from loopback addresses take the link that leads to a pod, for as long as that link
// lasts. The pod gains nothing: the node refuses it before it looks at the address.
func Route(pod netip.Addr) error {
	routes, err := netlink.RouteGet(pod.AsSlice())
	for i := 0; err == nil && i < len(routes); i++ {
		err = allow(routes[i].LinkIndex)
	}
	if err != nil {
		return fmt.Errorf("routing loopback to %s: %w", pod, err)
	}
	return nil
}

// allow uses netlink, because /proc/sys is read-only in a container.
func allow(link int) error {
	const routeLocalnet = 26 // From the kernel's ip.h.
	conn, err := mdnetlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	header, settings := nl.NewIfInfomsg(unix.AF_UNSPEC), nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	header.Index = int32(link)
	settings.AddRtAttr(unix.AF_INET, nil).AddRtAttr(unix.IFLA_INET_CONF, nil).AddRtAttr(routeLocalnet, binary.NativeEndian.AppendUint32(nil, 1))
	_, err = conn.Execute(mdnetlink.Message{
		Header: mdnetlink.Header{Type: unix.RTM_SETLINK, Flags: mdnetlink.Request | mdnetlink.Acknowledge},
		Data:   append(header.Serialize(), settings.Serialize()...),
	})
	return err
}
