package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// ErrNoHolder means that the container which owns the node's network is not running.
var ErrNoHolder = errors.New("the node's holder is not running: start it with `docker compose up -d`")

// Machine is what the engine says of itself and its host.
type Machine struct {
	ID, EngineVersion, Kernel, OS string
	CPUs                          int
	Memory                        int64
	// Containerd means that the images are in containerd's store, where even a built one has a digest.
	Containerd bool
}

// Machine describes the engine's host.
func (d *Driver) Machine(ctx context.Context) (Machine, error) {
	info, err := d.api.Info(ctx)
	if err != nil {
		return Machine{}, fmt.Errorf("asking the engine about its host: %w", err)
	}
	return Machine{
		ID: info.ID, EngineVersion: info.ServerVersion, Kernel: info.KernelVersion, OS: info.OperatingSystem,
		CPUs: info.NCPU, Memory: info.MemTotal,
		Containerd: slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}),
	}, nil
}

// Holder is the container that owns the node's network namespace.
type Holder struct {
	PID int
	// Network is the ID of the engine's network on which the node has Address.
	Network string
	Address netip.Addr
}

// Holder returns the node's holder, or ErrNoHolder.
func (d *Driver) Holder(ctx context.Context) (Holder, error) {
	found, err := d.inspect(ctx, labels{labelNode: d.config.Node, labelRole: roleHolder})
	if err != nil {
		return Holder{}, err
	}
	for _, c := range found {
		networks := c.NetworkSettings.Networks
		for _, name := range slices.Sorted(maps.Keys(networks)) {
			if address, err := netip.ParseAddr(networks[name].IPAddress); err == nil && c.State.Pid != 0 {
				return Holder{PID: c.State.Pid, Network: networks[name].NetworkID, Address: address}, nil
			}
		}
	}
	return Holder{}, ErrNoHolder
}

// HostPath returns where the engine's host has the volume that the agent sees at path.
func (d *Driver) HostPath(ctx context.Context, path string) (string, error) {
	found, err := d.inspect(ctx, labels{labelNode: d.config.Node, labelRole: roleAgent})
	if err != nil {
		return "", err
	}
	for _, c := range found {
		for _, m := range c.Mounts {
			if c.State.Running && m.Destination == path {
				return m.Source, nil
			}
		}
	}
	return "", fmt.Errorf("the agent of node %s has no volume at %s: give its container the labels and volumes that compose.yaml does", d.config.Node, path)
}
