package docker

import (
	"context"
	"fmt"

	"github.com/docker/docker/api/types/container"
	"k8s.io/apimachinery/pkg/types"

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
