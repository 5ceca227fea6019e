// Package tunnel carries a node's packets to the nodes of other hosts, over VXLAN.
//
// The link is in the node's network namespace and its UDP socket in the host's. So no port is published
// or translated, the host gains no link, route or rule, and packets go on flowing while the agent is away.
package tunnel

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/podnet"
)

const retryPause = time.Second

// Keeper has the link for as long as the cluster has a node on another host.
type Keeper struct {
	Node   string
	Holder docker.Holder
	Server hosts.Server
	Driver *docker.Driver
	// Nodes has all of them. Notice must hear of every change to it.
	Nodes *cache.Cache
	// Fits says that the pods' links are the agent's, and so is their MTU.
	Fits bool
	// Tried is called whenever the link has been brought up to date, or has failed to be.
	Tried func()

	changed service.Signal
}

// layout is all that the link follows from.
type layout struct {
	pods  netip.Prefix
	peers map[string]hosts.Peer
}

// Notice has the link looked at again if changes concern it.
func (k *Keeper) Notice(_ *cache.State, changes []cache.Change) {
	for _, change := range changes {
		if change.Resource == cache.Nodes.Resource {
			k.changed.Raise()
			return
		}
	}
}

// Run returns when ctx ends, and leaves the link as it is.
func (k *Keeper) Run(ctx context.Context) {
	if k.Nodes.Reach(ctx, 1) != nil {
		return
	}
	var laid *layout
	for {
		changed := k.changed.Next()
		var again <-chan time.Time
		if next := k.layout(); laid == nil || laid.pods != next.pods || !maps.Equal(laid.peers, next.peers) {
			laid = &next
			if err := k.lay(ctx, next); err != nil && ctx.Err() == nil {
				slog.Warn("cannot keep the tunnel to the other hosts; trying again", "error", err)
				laid, again = nil, time.After(retryPause)
			}
		}
		k.Tried()
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) layout() (l layout) {
	k.Nodes.Read(func(s *cache.State) {
		if own, known := cache.Nodes.Get(s, "", k.Node); known {
			if l.pods, known = network.NodeRange(own.Spec.PodCIDR); known {
				l.peers = k.Server.Peers(own, cache.Nodes.All(s))
			}
		}
	})
	return l
}

// lay leaves the pods' MTU alone when the link goes, for a smaller one does no harm.
func (k *Keeper) lay(ctx context.Context, l layout) error {
	if len(l.peers) == 0 {
		return removeLink()
	}
	host, err := openHost(k.Holder.PID)
	if err != nil {
		return err
	}
	defer host.Close()
	// One host that cannot be reached must not cut off the others.
	mtu, unreachable := mtuTowards(host, l.peers)
	link, err := keepLink(host, l.pods, k.Holder.Address, mtu)
	if err != nil {
		return errors.Join(unreachable, err)
	}
	if err = errors.Join(unreachable, route(link, k.Holder.Address, l.peers), k.fitPods(ctx)); err == nil {
		slog.Info("the tunnel leads to the other hosts", "nodes", len(l.peers), "mtu", mtu)
	}
	return err
}

func (k *Keeper) fitPods(ctx context.Context) error {
	if !k.Fits {
		return nil
	}
	sandboxes, err := k.Driver.Sandboxes(ctx)
	for _, id := range sandboxes {
		pid, failure := k.Driver.PID(ctx, id)
		if failure == nil && pid != 0 {
			failure = podnet.Fit(pid)
		}
		err = errors.Join(err, failure)
	}
	return err
}
