package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
)

// labelAdmission marks the network and the volumes of a node that has joined from this host.
const labelAdmission = "wherry.dev/admission"

// Guest is the one node of a host that has joined a cluster on another.
type Guest struct {
	Admission string
	Network   netip.Prefix
	// Gateway is the address that the name "gateway" has on the node.
	Gateway netip.Addr
	// Socket is the engine's, as its host has it.
	Image, Socket string
	// Settings has the variables of each role.
	Settings map[string]map[string]string
}

// FoundGuest is the zero value on a host that has not joined.
type FoundGuest struct{ Cluster, Node, Admission string }

// Guest returns this host's node, whichever cluster it is in. Its volumes are the record of it.
func (d *Driver) Guest(ctx context.Context) (FoundGuest, error) {
	found, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", labelAdmission))})
	if err != nil || len(found.Volumes) == 0 {
		return FoundGuest{}, plain(err)
	}
	label := found.Volumes[0].Labels
	return FoundGuest{label[labelCluster], label[labelNode], label[labelAdmission]}, nil
}

// Occupied reports whether the engine has a node or the database of a cluster with this one's name.
func (d *Driver) Occupied(ctx context.Context) (bool, error) {
	holders, err := d.list(ctx, labels{labelRole: roleHolder})
	if err != nil || len(holders) > 0 {
		return len(holders) > 0, err
	}
	found, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: d.having(labels{"com.docker.compose.volume": "postgres-data"})})
	return len(found.Volumes) > 0, plain(err)
}

// KeepGuest starts the node, and replaces those of its containers whose definition has changed.
func (d *Driver) KeepGuest(ctx context.Context, g Guest) error {
	if err := d.furnish(ctx, g); err != nil {
		return err
	}
	image, err := d.api.ImageInspect(ctx, g.Image)
	if err != nil {
		return fmt.Errorf("looking for the image %s: %w", g.Image, plain(err))
	}
	var holder string
	for _, role := range nodeRoles {
		config, host := d.defineGuest(g, role, image.ID, holder)
		id, err := d.keepDefined(ctx, config, host)
		if err == nil {
			err = d.resume(ctx, id)
		}
		if err != nil {
			return fmt.Errorf("starting the %s of node %s: %w", role, d.config.Node, err)
		}
		if role == roleHolder {
			holder = id
		}
	}
	return nil
}

// furnish makes the node's volumes and its network, unless they exist.
func (d *Driver) furnish(ctx context.Context, g Guest) error {
	own := labels{labelCluster: d.config.Cluster, labelNode: d.config.Node, labelAdmission: g.Admission}
	for part, options := range guestVolumes {
		if _, err := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: d.nameOn(d.config.Node, part), DriverOpts: options, Labels: own}); err != nil {
			return fmt.Errorf("making the node's volumes: %w", plain(err))
		}
	}
	found, err := d.api.NetworkList(ctx, network.ListOptions{Filters: d.having(own)})
	if err == nil && len(found) == 0 {
		_, err = d.api.NetworkCreate(ctx, d.guestNetwork(), network.CreateOptions{
			Driver: "bridge", IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: g.Network.String()}}}, Labels: own,
		})
	}
	if err != nil {
		return fmt.Errorf("making the node's network, %s: %w", g.Network, plain(err))
	}
	return nil
}

// keepDefined returns the node's container that has a definition, which it makes in place of any other of its role.
func (d *Driver) keepDefined(ctx context.Context, config *container.Config, host *container.HostConfig) (string, error) {
	definition, err := json.Marshal(container.CreateRequest{Config: config, HostConfig: host})
	if err != nil {
		return "", err
	}
	role := config.Labels[labelRole]
	config.Labels[labelCopyOf] = fmt.Sprintf("%x", sha256.Sum256(definition))
	found, err := d.list(ctx, labels{labelNode: d.config.Node, labelRole: role})
	if err != nil {
		return "", err
	}
	for _, c := range found {
		if c.Labels[labelCopyOf] == config.Labels[labelCopyOf] {
			return c.ID, nil
		}
		if err := d.retire(ctx, c.ID); err != nil {
			return "", err
		}
	}
	created, err := d.api.ContainerCreate(ctx, config, host, nil, nil, d.nameOn(d.config.Node, role))
	return created.ID, plain(err)
}

// RemoveGuest removes all that the engine has of the node, but for the volumes of claims.
func (d *Driver) RemoveGuest(ctx context.Context, g FoundGuest) error {
	its := &Driver{config: Config{Cluster: g.Cluster, Node: g.Node}, api: d.api}
	// The holder takes the pods down as it stops. If it was not running, they are left for last.
	for _, role := range slices.Concat(nodeRoles, []string{roleForwarder, roleContainer, roleSandbox, roleCopier}) {
		found, err := its.list(ctx, labels{labelRole: role})
		for _, c := range found {
			err = errors.Join(err, its.retire(ctx, c.ID))
		}
		if err != nil {
			return err
		}
	}
	own := its.having(labels{labelAdmission: g.Admission})
	networks, err := d.api.NetworkList(ctx, network.ListOptions{Filters: own})
	for _, n := range networks {
		err = errors.Join(err, d.api.NetworkRemove(ctx, n.ID))
	}
	if err != nil {
		return plain(err)
	}
	return d.removeNodeVolumes(ctx, own)
}
