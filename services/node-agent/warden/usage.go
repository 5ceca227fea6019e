package warden

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// weighLimit bounds the measuring of one pod, so that a hung engine call shields no other.
	weighLimit = 20 * time.Second
	atOnce     = 4
)

// weigh measures the pods' use of the watched resources, and whatever a pod has a limit on. With
// neither it costs nothing, which is the usual case.
func (w *Warden) weigh(ctx context.Context, pods []*corev1.Pod, watched []corev1.ResourceName) []tenant {
	tenants := make([]tenant, len(pods))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, pod := range pods {
		tenants[i] = tenant{Pod: pod, uses: capacity.Amounts{}, volumes: map[string]int64{}, layers: map[string]int64{}}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, weighLimit)
			defer cancel()
			w.weighOne(ctx, tenants[i], watched)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return tenants
}

func (w *Warden) weighOne(ctx context.Context, t tenant, watched []corev1.ResourceName) {
	allDisk := slices.Contains(watched, capacity.Disk) || isLimit(diskLimit(t.Pod))
	for _, volume := range scratchVolumes(t.Pod) {
		if allDisk || isLimit(volume.EmptyDir.SizeLimit) {
			t.volumes[volume.Name] = diskUsage(ctx, w.Files.Disk.Join(string(t.UID), "volumes", volume.Name).Here)
			t.uses[capacity.Disk] += t.volumes[volume.Name]
		}
	}
	for _, c := range slices.Concat(t.Status.InitContainerStatuses, t.Status.ContainerStatuses, t.Status.EphemeralContainerStatuses) {
		if c.State.Running == nil {
			continue
		}
		add := func(name corev1.ResourceName, measure func(context.Context, string) (int64, error)) int64 {
			amount, err := measure(ctx, strings.TrimPrefix(c.ContainerID, engine.IDPrefix))
			if err != nil {
				slog.Debug("cannot measure a container, which may have ended", "pod", t.Namespace+"/"+t.Name, "resource", name, "error", err)
				return 0
			}
			t.uses[name] += amount
			return amount
		}
		if slices.Contains(watched, capacity.Memory) {
			add(capacity.Memory, w.Meter.WorkingSet)
		}
		if slices.Contains(watched, capacity.PIDs) {
			add(capacity.PIDs, w.Meter.Tasks)
		}
		if allDisk {
			t.layers[c.Name] = add(capacity.Disk, w.Driver.Written)
		}
	}
}

// diskUsage counts blocks, as du does. The pod may change its files meanwhile, so it passes over
// what it cannot read, and no link leads it out of the folder.
func diskUsage(ctx context.Context, folder string) (bytes int64) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return 0
	}
	defer root.Close()
	linked := map[uint64]bool{}
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return ctx.Err()
		}
		if info, err := entry.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && !linked[stat.Ino] {
				bytes += stat.Blocks * 512
				if stat.Nlink > 1 {
					linked[stat.Ino] = true
				}
			}
		}
		return ctx.Err()
	})
	return bytes
}
