package docker

import (
	"context"
	"fmt"

	"github.com/docker/docker/api/types/container"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Running returns the containers of this node's pods that are running, without the sandboxes.
func (d *Driver) Running(ctx context.Context) ([]engine.Occupant, error) {
	found, err := d.list(ctx, labels{labelNode: d.config.Node, labelRole: roleContainer})
	var running []engine.Occupant
	for _, c := range found {
		if c.State == container.StateRunning {
			running = append(running, engine.Occupant{ID: c.ID, Pod: types.UID(c.Labels[labelPodUID]), Name: c.Labels[labelContainer]})
		}
	}
	return running, err
}

// PID returns a container's first process as the host numbers it, or 0 if it has ended.
func (d *Driver) PID(ctx context.Context, id string) (int, error) {
	detail, err := d.api.ContainerInspect(ctx, id)
	if err != nil {
		return 0, fmt.Errorf("inspecting container %.12s: %w", id, err)
	}
	return detail.State.Pid, nil
}

// Written returns the size of what a container has changed in its image. The engine walks the files.
func (d *Driver) Written(ctx context.Context, id string) (int64, error) {
	detail, _, err := d.api.ContainerInspectWithRaw(ctx, id, true)
	if err != nil {
		return 0, fmt.Errorf("measuring the files of container %.12s: %w", id, err)
	}
	return max(0, ptr.Deref(detail.SizeRw, 0)), nil
}

// Sandboxes returns the IDs of this node's sandboxes, running or not, and of the containers that are their own.
func (d *Driver) Sandboxes(ctx context.Context) ([]string, error) {
	found, err := d.list(ctx, labels{labelNode: d.config.Node})
	var ids []string
	for _, c := range found {
		if heldBy(c).IsValid() {
			ids = append(ids, c.ID)
		}
	}
	return ids, err
}
