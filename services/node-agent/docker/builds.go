package docker

import (
	"context"

	"github.com/containerd/errdefs"
)

// Build returns the ID and the digests of the image that a name stands for now, or nothing if the
// engine lacks it.
func (d *Driver) Build(ctx context.Context, name string) ([]string, error) {
	detail, err := d.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, plain(err)
	}
	return append([]string{detail.ID}, detail.RepoDigests...), nil
}
