package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/cni"
	"wherry.dev/wherry/services/node-agent/images"
	"wherry.dev/wherry/services/node-agent/meter"
	"wherry.dev/wherry/services/node-agent/pods"
	"wherry.dev/wherry/services/node-agent/warden"
)

// equip adds the parts that a node's own settings decide.
func equip(c pods.Config, host site) (pods.Config, error) {
	mode := service.Setting("WHERRY_IMAGES", "local")
	if mode != "local" && mode != "strict" && mode != "offline" {
		return c, fmt.Errorf("WHERRY_IMAGES must be local, strict or offline, not %q", mode)
	}
	c.Images = images.NewPuller(images.Config{
		Engine: c.Driver, Ledger: sharedFolder, Strict: mode == "strict", Offline: mode == "offline", DigestsForAll: host.machine.Containerd,
	})

	total, _ := capacity.Host(host.disk.Here)
	total[corev1.ResourceCPU], total[capacity.Memory] = int64(host.machine.CPUs)*1000, host.machine.Memory
	room, err := capacity.New(total, service.Setting("WHERRY_NODE_SIZE", ""), service.Setting("WHERRY_EVICTION", ""))
	if err != nil {
		return c, err
	}
	c.Warden = &warden.Warden{
		Node: c.Node, Capacity: room, View: c.View, Gateway: c.Gateway, Driver: c.Driver, Files: c.Files, Storage: host.disk.Here,
		Meter: &meter.Meter{Engine: c.Driver, Root: os.DirFS("/"), OwnCPU: room.Sized(corev1.ResourceCPU), OwnMemory: room.Sized(capacity.Memory)},
	}

	if gate := host.disk.Join("gate"); placeGate(gate.Here) {
		c.Gate = gate.OnHost
	}

	if configs := service.Setting("WHERRY_CNI_CONFIG", ""); configs != "" {
		c.CNI = &cni.Network{Configs: configs, Plugins: "/opt/cni/bin", State: host.disk.Join("cni").Here}
		// Plugins keep their leases at the usual path, which would not outlast the agent's container.
		err = link(c.CNI.State, "/var/lib/cni")
	}
	return c, err
}

// placeGate copies the gate's program, which lies beside the agent's, to where the engine can mount it.
func placeGate(name string) bool {
	agent, err := os.Executable()
	var program []byte
	if err == nil {
		program, err = os.ReadFile(filepath.Join(filepath.Dir(agent), "gate"))
	}
	if err == nil {
		err = os.WriteFile(name+".new", program, 0o755)
	}
	if err == nil {
		err = os.Rename(name+".new", name)
	}
	if err != nil {
		slog.Warn("every pod will have a sandbox, and start more slowly", "error", err)
	}
	return err == nil
}

func link(folder, name string) error {
	err := errors.Join(os.MkdirAll(folder, 0o700), os.MkdirAll(filepath.Dir(name), 0o755))
	if err == nil {
		err = os.Symlink(folder, name)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// runEquipment returns when ctx ends. It calls changed for a pod that needs its worker's attention.
func runEquipment(ctx context.Context, c pods.Config, changed func(types.UID)) {
	var parts sync.WaitGroup
	if c.CNI != nil {
		parts.Go(func() { c.CNI.Run(ctx, c.Driver.Sandboxes) })
	}
	c.Warden.Run(ctx, changed)
	parts.Wait()
}
