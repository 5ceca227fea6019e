package podnet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/internal/network"
)

const (
	// loopback is the index of lo in every namespace.
	loopback = 1
	// proxyPatience is how long a proxy may take to start before a pod's Events mention it.
	proxyPatience = 15 * time.Second
)

// AwaitConfinement returns once the node's proxy has put its rules in place, of which the address
// of cluster DNS is the sign. A pod wired before then could reach the control plane.
func AwaitConfinement(ctx context.Context) error {
	if confined() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, proxyPatience)
	updates := make(chan netlink.AddrUpdate)
	if err := netlink.AddrSubscribe(updates, ctx.Done()); err != nil {
		cancel()
		return fmt.Errorf("watching the node's addresses: %w", err)
	}
	defer func() {
		cancel()
		go func() {
			for range updates {
			}
		}()
	}()
	for !confined() {
		var open bool
		select {
		case _, open = <-updates:
		case <-ctx.Done():
		}
		if !open {
			return errors.New("the node's proxy has not started: check that it is running, and its log")
		}
	}
	return nil
}

func confined() bool {
	// A listing that was interrupted still has what it found.
	addresses, _ := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}}, netlink.FAMILY_V4)
	for _, address := range addresses {
		if address.IP.Equal(network.DNS.AsSlice()) {
			return true
		}
	}
	return false
}
