// Package kernel puts a ruleset into a node's network namespace: one nftables table, the routes to
// other nodes' pods, and the removal of stale flows. All of it stays when the proxy stops.
package kernel

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// loopback is the index of lo in every namespace.
const loopback = 1

// Kernel is a node's network namespace. It is not safe for concurrent use.
type Kernel struct {
	namespace netns.NsHandle
	handle    *netlink.Handle
	uplink    uplink
	egress    bool
	server    hosts.Server
	// hairpins counts the frontends that lead to each pod.
	hairpins map[netip.Addr]int
	// spreads has those for which the table has a chain.
	spreads map[spread]bool
}

// Open takes charge of a namespace; netns.None() is the caller's own. It confines the pods at once,
// without waiting for the cluster's objects, and keeps the Services and policies that an earlier run left.
func Open(namespace netns.NsHandle, egress bool, server hosts.Server) (*Kernel, error) {
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, fmt.Errorf("opening the node's network namespace: %w", err)
	}
	k := &Kernel{namespace: namespace, handle: handle, egress: egress, server: server}
	if err := k.prepare(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Kernel) prepare() (err error) {
	if k.uplink, err = findUplink(k.handle); err != nil {
		return err
	}
	if err := k.transact(func(b *batch) { k.declare(b); k.adopt(b) }); err != nil {
		slog.Warn("cannot keep the nftables table that is there; replacing it", "error", err)
		if err := k.transact(k.replace); err != nil {
			return fmt.Errorf("%w; the proxy needs the capability NET_ADMIN and a kernel with nftables", err)
		}
	}
	// This comes last, because the node's agent takes the address as the sign that pods are confined.
	return k.putOnLoopback(network.DNS)
}

// Close lets go of the namespace and changes nothing in it.
func (k *Kernel) Close() { k.handle.Close() }

// Address returns the node's address, with the length of the network that the nodes share.
func (k *Kernel) Address() netip.Prefix { return k.uplink.address }

// Apply makes a change, whose sets change in one transaction. The first change must be whole, and so
// must the one after a failure.
func (k *Kernel) Apply(change rules.Change) error {
	previous, next := change.Before, change.After
	// A route that is refused must not hold back the Services, so its error waits.
	routing := k.route(previous, next)
	if previous == nil || previous.Side != next.Side {
		routing = errors.Join(routing, k.takeSide(next.Side))
	}
	// A packet keeps the chains that were there when it arrived, but sees the newest elements. So
	// chains come in a transaction of their own, before anything leads to them, and stay.
	wanted := contentsOf(next)
	err := k.transact(func(b *batch) {
		if previous == nil {
			k.declare(b)
		}
		k.declareSpreads(b, wanted)
	})
	if err == nil {
		// Nor may a policy that is refused hold back the Services, or they it.
		err = errors.Join(k.updatePolicy(previous, next), k.transact(func(b *batch) { k.update(b, previous, wanted) }))
	}
	if err == nil {
		err = k.clearStaleFlows(previous, next)
	}
	return errors.Join(routing, err)
}
