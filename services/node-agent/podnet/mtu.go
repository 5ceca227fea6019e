package podnet

import (
	"errors"
	"fmt"
	"sync"

	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/internal/hosts"
)

// fitting keeps a pod that is being wired from getting an MTU that Fit has just replaced.
var fitting sync.Mutex

// Fit gives the link of process pid's pod the MTU of the tunnel to other hosts. A pod that has no link is left to Wire.
func Fit(pid int) error {
	if onNode, err := SharedWith(pid); onNode || err != nil {
		return err
	}
	namespace, pod, err := enter(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	defer pod.Close()
	inner, err := pod.LinkByName(podLink)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil
	}
	if err != nil {
		return err
	}
	return fit(pod, &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: inner.Attrs().ParentIndex}}, inner)
}

func fit(pod *netlink.Handle, outer, inner netlink.Link) error {
	fitting.Lock()
	defer fitting.Unlock()
	tunnel, err := netlink.LinkByName(hosts.TunnelLink)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil
	}
	if err == nil {
		err = errors.Join(pod.LinkSetMTU(inner, tunnel.Attrs().MTU), netlink.LinkSetMTU(outer, tunnel.Attrs().MTU))
	}
	if err != nil {
		return fmt.Errorf("giving a pod's link the tunnel's MTU: %w", err)
	}
	return nil
}
