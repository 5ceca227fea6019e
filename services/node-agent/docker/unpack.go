package docker

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Unpack copies an image's files into a folder of the engine's host, from one container that never
// starts to another. The engine confines the copying to the second, wherever the image's links lead.
func (d *Driver) Unpack(ctx context.Context, image engine.Image, folder string) (err error) {
	const inside = "/unpacked"
	// The image's own labels must not pass the container off as a pod's, or as a copier of somebody's claim.
	steady, stamp := context.WithoutCancel(ctx), d.stamp(roleCopier, labels{labelNode: d.config.Node, labelHandle: "", labelPodUID: ""})
	// The engine wants a command, which an image of data does not have.
	source, err := d.api.ContainerCreate(steady, &container.Config{Image: image.ID, Entrypoint: []string{"none"}, NetworkDisabled: true, Labels: stamp},
		&container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return plain(err)
	}
	defer func() { err = errors.Join(err, d.Remove(steady, source.ID)) }()
	target, err := d.createAnchor(steady, "", &container.Config{NetworkDisabled: true, Labels: stamp},
		&container.HostConfig{NetworkMode: "none", Mounts: []mount.Mount{bind(engine.Mount{Source: folder, Target: inside})}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Remove(steady, target)) }()
	archive, err := d.api.ContainerExport(ctx, source.ID)
	if err != nil {
		return fmt.Errorf("reading the image's files: %w", plain(err))
	}
	defer archive.Close()
	return plain(d.api.CopyToContainer(ctx, target, inside, io.NopCloser(archive), container.CopyToContainerOptions{}))
}
