package pods

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/volumes"
)

// fillImageVolumes gets the files of the image volumes that a container mounts.
func (j job) fillImageVolumes(ctx context.Context, c corev1.Container) error {
	for _, volume := range j.pod.Spec.Volumes {
		source := volume.Image
		if source == nil || !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name }) {
			continue
		}
		if err := j.Files.Fill(j.pod, volume, c.Name, func(folder string) error {
			image, err := j.Images.Get(ctx, corev1.Container{Image: source.Reference, ImagePullPolicy: source.PullPolicy}, j.pullSecrets(), j.tell)
			if err != nil {
				return err
			}
			return j.Driver.Unpack(ctx, image, folder)
		}); err != nil {
			return unmounted(&volumes.MountError{Volume: volume.Name, Err: fmt.Errorf("image %q: %w", source.Reference, err)})
		}
	}
	return nil
}
