package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/container"

	"wherry.dev/wherry/services/node-agent/engine"
)

func limitsOf(r engine.Resources) container.Resources {
	limits := container.Resources{CPUShares: r.CPUShares, CPUQuota: r.CPUQuota, Memory: r.Memory, MemorySwap: r.Memory}
	if r.CPUQuota > 0 {
		limits.CPUPeriod = engine.CPUPeriod
	}
	return limits
}

// checkEnforced reads the warnings with which an engine drops a limit that it cannot enforce.
func checkEnforced(warnings []string) error {
	for _, warning := range warnings {
		if strings.Contains(warning, "discarded") && !strings.Contains(warning, "hares") {
			return fmt.Errorf("the engine cannot enforce the container's limits: %s", warning)
		}
	}
	return nil
}

// Resize gives a running container other resources.
func (d *Driver) Resize(ctx context.Context, c engine.Container, to engine.Resources) error {
	// With cgroup v2, the kernel would kill the container to make it fit.
	if had := c.Resources.Memory; to.Memory > 0 && (had == 0 || to.Memory < had) {
		used, err := d.workingSet(ctx, c.ID)
		if err != nil {
			return fmt.Errorf("measuring the memory of container %q: %w", c.Name, plain(err))
		}
		if used >= to.Memory {
			return fmt.Errorf("cannot decrease memory limits: container %q uses more than its new limit of %d bytes", c.Name, to.Memory)
		}
	}
	updated, err := d.api.ContainerUpdate(ctx, c.ID, container.UpdateConfig{Resources: limitsOf(to)})
	if err != nil {
		return plain(err)
	}
	return checkEnforced(updated.Warnings)
}

func (d *Driver) workingSet(ctx context.Context, id string) (int64, error) {
	answer, err := d.api.ContainerStatsOneShot(ctx, id)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	var stats container.StatsResponse
	err = json.NewDecoder(answer.Body).Decode(&stats)
	memory := stats.MemoryStats
	return int64(memory.Usage) - int64(max(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"])), err
}
