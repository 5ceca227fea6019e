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

// weigh measures what the pods use: all of them, or only those with a limit that the patrol enforces.
// The usual case is none, and costs nothing.
func (p *patrol) weigh(ctx context.Context, pods []*corev1.Pod, all bool) []tenant {
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !all && (p.name != capacity.Disk || !limitsDisk(pod)) })
	tenants := make([]tenant, len(pods))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, pod := range pods {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, weighLimit)
			defer cancel()
			tenants[i] = p.weighOne(ctx, pod, all)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return tenants
}

func (p *patrol) weighOne(ctx context.Context, pod *corev1.Pod, all bool) tenant {
	t := tenant{Pod: pod, volumes: map[string]int64{}}
	switch p.name {
	case capacity.Memory:
		t.uses = sum(eachContainer(ctx, pod, p.Meter.WorkingSet))
	case capacity.PIDs:
		t.uses = sum(eachContainer(ctx, pod, p.Meter.Tasks))
	default:
		for _, volume := range scratchVolumes(pod) {
			t.volumes[volume.Name] = p.volumeUsage(ctx, pod, volume)
		}
		if all || isLimit(diskLimit(pod)) {
			t.layers = eachContainer(ctx, pod, p.Driver.Written)
		}
		t.uses = t.disk()
		// The copies of images fill the disk too, though as in Kubernetes they count against no limit.
		for _, volume := range pod.Spec.Volumes {
			if all && volume.Image != nil {
				t.uses += p.volumeUsage(ctx, pod, volume)
			}
		}
	}
	return t
}

func (p *patrol) volumeUsage(ctx context.Context, pod *corev1.Pod, volume corev1.Volume) int64 {
	return diskUsage(ctx, p.Files.Disk.Join(string(pod.UID), "volumes", volume.Name).Here)
}

// eachContainer measures a pod's running containers, and returns the amounts by name.
func eachContainer(ctx context.Context, pod *corev1.Pod, measure func(ctx context.Context, id string) (int64, error)) map[string]int64 {
	amounts := map[string]int64{}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		id, ours := strings.CutPrefix(c.ContainerID, engine.IDPrefix)
		if !ours || c.State.Running == nil {
			continue
		}
		if amount, err := measure(ctx, id); err == nil {
			amounts[c.Name] = amount
		} else {
			slog.Debug("cannot measure a container, which may have ended", "pod", pod.Namespace+"/"+pod.Name, "error", err)
		}
	}
	return amounts
}

func sum(amounts map[string]int64) (total int64) {
	for _, amount := range amounts {
		total += amount
	}
	return total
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
