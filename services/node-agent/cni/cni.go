// Package cni wires pods with CNI plugins, in place of podnet. docs/cni.md says how to use it.
package cni

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/containernetworking/cni/libcni"
	types100 "github.com/containernetworking/cni/pkg/types/100"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// callLimit is how long the plugins may take over one pod.
	callLimit   = time.Minute
	sweepPeriod = time.Minute
)

// Network is safe for concurrent use.
type Network struct {
	// Configs and Plugins are the folders that the user gave. State is the node's own, and lasts.
	Configs, Plugins, State string
}

// Attach puts a running sandbox on the network, at an address within the node's range. After a
// failure, nothing of the attempt is left.
func (n *Network) Attach(ctx context.Context, pod engine.PodID, sandbox engine.Sandbox, within netip.Prefix) error {
	list, err := n.load()
	if err != nil {
		return err
	}
	// It is saved first, so that an agent which dies meanwhile can still undo it.
	a := attachment{Sandbox: sandbox.ID, Pod: pod, Range: within}
	if a.Config, err = inline(list); err == nil {
		err = n.save(a)
	}
	if err != nil {
		return err
	}
	if a.Address, err = n.add(ctx, list, a, sandbox); err == nil {
		err = n.save(a)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("CNI network %q: %w", list.Name, err), n.Detach(ctx, sandbox))
	}
	return nil
}

func (n *Network) add(ctx context.Context, list *libcni.NetworkConfigList, a attachment, sandbox engine.Sandbox) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	answer, err := n.runner().AddNetworkList(ctx, list, a.runtime(sandbox))
	if err != nil {
		return netip.Addr{}, err
	}
	result, err := types100.NewResultFromResult(answer)
	if err != nil {
		return netip.Addr{}, err
	}
	var given []netip.Addr
	for _, ip := range result.IPs {
		address, _ := netip.AddrFromSlice(ip.Address.IP)
		if given = append(given, address.Unmap()); a.Range.Contains(address.Unmap()) {
			return address.Unmap(), nil
		}
	}
	return netip.Addr{}, fmt.Errorf(`it gave the pod the addresses %v, and other nodes send only %s here: give the plugin "capabilities": {"ipRanges": true} in place of a subnet`, given, a.Range)
}

// Address returns a sandbox's address, which is invalid unless Attach has succeeded.
func (n *Network) Address(sandbox engine.Sandbox) netip.Addr {
	a, _ := n.attachment(sandbox.ID)
	return a.Address
}

// Detach gives back what Attach took, by the configuration of that time.
func (n *Network) Detach(ctx context.Context, sandbox engine.Sandbox) error {
	a, attached := n.attachment(sandbox.ID)
	if !attached {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	defer cancel()
	list, err := libcni.NetworkConfFromBytes(a.Config)
	if err == nil {
		err = n.runner().DelNetworkList(ctx, list, a.runtime(sandbox))
	}
	// What failed to add may fail to delete for the same reason, and must not hold the pod for ever.
	if err != nil && a.Address.IsValid() {
		return fmt.Errorf("CNI: %w", err)
	}
	return n.forget(sandbox.ID)
}

// Run detaches the sandboxes that were removed behind the agent's back, until ctx ends.
func (n *Network) Run(ctx context.Context, sandboxes func(context.Context) ([]string, error)) {
	for {
		if err := n.sweep(ctx, sandboxes); err != nil && ctx.Err() == nil {
			slog.Warn("cannot release the addresses of sandboxes that are gone", "error", err)
		}
		if !service.Pause(ctx, sweepPeriod) {
			return
		}
	}
}

func (n *Network) sweep(ctx context.Context, sandboxes func(context.Context) ([]string, error)) error {
	// A sandbox is older than its attachment, so in this order a new one is not taken for gone.
	attached := n.attached()
	present, err := sandboxes(ctx)
	if err != nil {
		return err
	}
	for _, id := range attached {
		if !slices.Contains(present, id) {
			err = errors.Join(err, n.Detach(ctx, engine.Sandbox{ID: id}))
		}
	}
	return err
}

func (n *Network) runner() *libcni.CNIConfig {
	return libcni.NewCNIConfigWithCacheDir([]string{n.Plugins}, n.State, nil)
}
