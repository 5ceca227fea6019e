package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"
)

// nameOn names a container or a volume of an added node.
func (d *Driver) nameOn(node, part string) string {
	return fmt.Sprintf("%s_node_%s_%s", d.config.Cluster, node, part)
}

// copyVolumes gives a node an empty volume for each of model's that is named after this node, and
// returns the new names by the old. Any other volume is shared.
func (d *Driver) copyVolumes(ctx context.Context, node AddedNode, model container.InspectResponse) (map[string]string, error) {
	definition, err := json.Marshal(node)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, m := range model.Mounts {
		part, own := strings.CutPrefix(m.Name, d.config.Cluster+"_"+d.config.Node+"-")
		if !own {
			continue
		}
		original, err := d.api.VolumeInspect(ctx, m.Name)
		if err != nil {
			return nil, plain(err)
		}
		names[m.Name] = d.nameOn(node.Name, part)
		if _, err := d.api.VolumeCreate(ctx, volume.CreateOptions{
			Name: names[m.Name], Driver: original.Driver, DriverOpts: original.Options,
			Labels: labels{labelCluster: d.config.Cluster, labelNode: node.Name, labelAdded: "true", labelDefinition: string(definition)},
		}); err != nil {
			return nil, plain(err)
		}
	}
	return names, nil
}

// copyOf returns the definition of a container that is to node what model is to this one, so that
// compose.yaml alone says what a node needs. holder is empty for the holder itself.
func copyOf(model container.InspectResponse, node AddedNode, holder string, volumes map[string]string) (*container.Config, *container.HostConfig) {
	config, host := *model.Config, *model.HostConfig
	config.Image, config.Hostname, host.PortBindings = model.Image, node.Name, nil
	if holder != "" {
		config.Hostname, host.NetworkMode = "", container.NetworkMode("container:"+holder)
	}

	settings := node.Settings[model.Config.Labels[labelRole]]
	config.Env = slices.DeleteFunc(slices.Clone(config.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, differs := settings[name]
		return differs
	})
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name] != "" {
			config.Env = append(config.Env, name+"="+settings[name])
		}
	}

	host.Binds, host.Mounts = slices.Clone(host.Binds), slices.Clone(host.Mounts)
	for i, bind := range host.Binds {
		if source, rest, _ := strings.Cut(bind, ":"); volumes[source] != "" {
			host.Binds[i] = volumes[source] + ":" + rest
		}
	}
	for i, m := range host.Mounts {
		if m.Type == mount.TypeVolume {
			host.Mounts[i].Source = cmp.Or(volumes[m.Source], m.Source)
		}
	}
	return &config, &host
}
