package kernel

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/network"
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
