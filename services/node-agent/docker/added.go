package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
)

const (
	// labelAdded marks the containers of an added node. The anchor reads it.
	labelAdded = "wherry.dev/added"
	// labelDefinition has an AddedNode on each of its volumes, which outlast its containers.
	labelDefinition = "wherry.dev/definition"
	// labelCopyOf says which containers this one was made from, and so when it is out of date.
	labelCopyOf = "wherry.dev/copy-of"
)

// ErrNoModel means that this node's own containers, of which an added node's are copies, are not all running.
var ErrNoModel = errors.New("its own holder, agent and proxy, which a new node is copied from, are not all running")

// nodeRoles are in the order in which they start.
var nodeRoles = []string{roleHolder, roleAgent, roleProxy}

// AddedNode is a node whose containers are copies of this node's.
type AddedNode struct {
	Name string `json:"name"`
	// Settings has, for each role, the variables in which the copy differs. An empty one is left out.
	Settings map[string]map[string]string `json:"settings"`
}

// AddedNodes returns those that the engine has volumes of.
func (d *Driver) AddedNodes(ctx context.Context) ([]AddedNode, error) {
	found, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: d.having(labels{labelAdded: "true"})})
	if err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	nodes := map[string]AddedNode{}
	for _, v := range found.Volumes {
		var node AddedNode
		if json.Unmarshal([]byte(v.Labels[labelDefinition]), &node) == nil {
			nodes[node.Name] = node
		}
	}
	return slices.Collect(maps.Values(nodes)), nil
}

// KeepNode makes the containers that a node lacks, and replaces those whose model has been replaced.
// One that somebody has stopped stays so, unless start is set.
func (d *Driver) KeepNode(ctx context.Context, node AddedNode, start bool) error {
	models, err := d.models(ctx)
	if err != nil {
		return err
	}
	var holder string
	for _, role := range nodeRoles {
		id, made, err := d.keepCopy(ctx, node, models[role], holder)
		if err == nil && (start || made) {
			// An agent cannot join the network of a holder that is stopped.
			if holder != "" {
				err = d.resume(ctx, holder)
			}
			err = errors.Join(err, d.resume(ctx, id))
		}
		if err != nil {
			return fmt.Errorf("starting the %s of node %s: %w", role, node.Name, err)
		}
		if role == roleHolder {
			holder = id
		}
	}
	return nil
}

// resume starts a container, unless it is running or paused.
func (d *Driver) resume(ctx context.Context, id string) error {
	if err := d.api.ContainerStart(ctx, id, container.StartOptions{}); !errdefs.IsConflict(err) {
		return plain(err)
	}
	return nil
}

func (d *Driver) models(ctx context.Context) (map[string]container.InspectResponse, error) {
	models := map[string]container.InspectResponse{}
	for _, role := range nodeRoles {
		found, err := d.inspect(ctx, labels{labelNode: d.config.Node, labelRole: role})
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(found, func(c container.InspectResponse) bool {
			return c.State.Running && c.Config.Labels[labelOneOff] != "True"
		})
		if i < 0 {
			return nil, ErrNoModel
		}
		models[role] = found[i]
	}
	return models, nil
}

// keepCopy returns a node's container that is like model, and whether it has yet to be started for the first time.
func (d *Driver) keepCopy(ctx context.Context, node AddedNode, model container.InspectResponse, holder string) (id string, made bool, err error) {
	role, origin := model.Config.Labels[labelRole], model.ID+holder
	found, err := d.list(ctx, labels{labelNode: node.Name, labelRole: role, labelAdded: "true"})
	if err != nil {
		return "", false, err
	}
	for _, c := range found {
		if c.Labels[labelCopyOf] == origin {
			return c.ID, c.State == container.StateCreated, nil
		}
		if err := d.retire(ctx, c.ID); err != nil {
			return "", false, err
		}
	}
	volumes, err := d.copyVolumes(ctx, node, model)
	if err != nil {
		return "", false, err
	}
	config, host := copyOf(model, node, holder, volumes)
	config.Labels = d.stamp(role, labels{labelNode: node.Name, labelAdded: "true", labelCopyOf: origin, labelImage: model.Config.Image})
	created, err := d.api.ContainerCreate(ctx, config, host, nil, nil, d.nameOn(node.Name, role))
	if err == nil {
		slog.Info("made the "+role+" of an added node", "node", node.Name)
	}
	return created.ID, true, plain(err)
}

// retire gives a container the time to stop that its definition asks for, and removes it.
func (d *Driver) retire(ctx context.Context, id string) error {
	if err := d.api.ContainerStop(ctx, id, container.StopOptions{}); err != nil && !errdefs.IsNotFound(err) {
		slog.Warn("cannot stop a container; removing it by force", "container", id, "error", err)
	}
	return d.Remove(ctx, id)
}

// RemoveNode removes all that the engine has of an added node, but for the volumes of claims.
func (d *Driver) RemoveNode(ctx context.Context, name string) error {
	// The holder takes the pods down as it stops. If it was not running, they are left for last.
	for _, role := range slices.Concat(nodeRoles, []string{roleContainer, roleSandbox}) {
		found, err := d.list(ctx, labels{labelNode: name, labelRole: role})
		for _, c := range found {
			err = errors.Join(err, d.retire(ctx, c.ID))
		}
		if err != nil {
			return err
		}
	}
	return d.removeNodeVolumes(ctx, d.having(labels{labelAdded: "true", labelNode: name}))
}

// removeNodeVolumes follows the removal of the node's containers.
func (d *Driver) removeNodeVolumes(ctx context.Context, which filters.Args) error {
	found, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: which})
	for _, v := range found.Volumes {
		err = errors.Join(err, d.api.VolumeRemove(ctx, v.Name, false))
	}
	if err != nil && strings.Contains(err.Error(), "has active mounts") {
		return fmt.Errorf("%w. Docker can miscount them after a power cut: restart the engine, and try again", plain(err))
	}
	return plain(err)
}
