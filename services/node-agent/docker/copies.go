package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"wherry.dev/wherry/services/internal/backup"
)

// A copy goes through a container that has only the volume and never starts. The engine confines
// the copying to it, and its name keeps a second copy out.
const (
	roleCopier  = "copier"
	labelHandle = "wherry.dev/volume"
	// labelFilling says that the volume is incomplete for as long as its copier exists.
	labelFilling = "wherry.dev/filling"
)

var handlePattern = regexp.MustCompile(`^[\w.-]+$`)

func (d *Driver) createCopier(ctx context.Context, handle string, filling bool) (string, error) {
	name := d.volumeName(handle)
	if !handlePattern.MatchString(handle) {
		return "", fmt.Errorf("%q cannot be the name of a Docker volume", name)
	}
	// The engine makes a missing volume along with the container, so there is never one without the other.
	options := &mount.VolumeOptions{NoCopy: true, Labels: labels{labelCluster: d.config.Cluster, labelRole: roleClaim}}
	id, err := d.createAnchor(context.WithoutCancel(ctx), name+"_copier", &container.Config{
		NetworkDisabled: true,
		Labels:          d.stamp(roleCopier, labels{labelNode: d.config.Node, labelHandle: handle, labelFilling: fmt.Sprint(filling)}),
	}, &container.HostConfig{
		NetworkMode: "none", Mounts: []mount.Mount{{Type: mount.TypeVolume, Source: name, Target: "/" + backup.VolumeRoot, VolumeOptions: options}},
	})
	if err != nil {
		return "", fmt.Errorf("starting to copy the Docker volume %s, which one backup at a time can do: %w", name, err)
	}
	return id, nil
}

// ReadVolume writes the archive of a claim's volume. The pods that use it stand still meanwhile, so
// the copy is what a power cut would leave, and to must be quick.
func (d *Driver) ReadVolume(ctx context.Context, handle string, to io.Writer) (err error) {
	if _, err := d.VolumePath(ctx, handle); err != nil {
		return err
	}
	id, err := d.createCopier(ctx, handle, false)
	if err != nil {
		return err
	}
	steady := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, d.abandonCopy(steady, id, handle, false)) }()
	users, err := d.usersOf(ctx, handle)
	if err != nil {
		return err
	}
	for _, user := range users {
		if err := d.pause(ctx, user.ID); err != nil {
			return fmt.Errorf("pausing a container of pod %s: %w", user.Labels[labelPodName], err)
		}
	}
	archive, _, err := d.api.CopyFromContainer(ctx, id, "/"+backup.VolumeRoot)
	if err != nil {
		return fmt.Errorf("reading the Docker volume %s: %w", d.volumeName(handle), plain(err))
	}
	defer archive.Close()
	return backup.CopyVolume(to, archive)
}

// WriteVolume makes a claim's volume from an archive, whole or not at all. One that exists may have
// newer data, and is left as it is.
func (d *Driver) WriteVolume(ctx context.Context, handle string, from io.Reader) (made bool, err error) {
	name, steady := d.volumeName(handle), context.WithoutCancel(ctx)
	if filling, err := d.list(ctx, labels{labelHandle: handle, labelFilling: "true"}); err != nil || len(filling) > 0 {
		return false, errors.Join(fmt.Errorf("the Docker volume %s may still be being restored", name), err)
	}
	if found, err := d.api.VolumeInspect(ctx, name); err == nil {
		return false, d.checkOwn(found)
	} else if !errdefs.IsNotFound(err) {
		return false, fmt.Errorf("looking for the Docker volume %s: %w", name, plain(err))
	}
	id, err := d.createCopier(ctx, handle, true)
	if err != nil {
		return false, err
	}
	checked, checker := io.Pipe()
	verdict := make(chan error, 1)
	go func() {
		err := backup.CopyVolume(checker, from)
		checker.CloseWithError(err)
		verdict <- err
	}()
	if err = d.api.CopyToContainer(ctx, id, "/", io.NopCloser(checked), container.CopyToContainerOptions{}); err == nil {
		_, _ = io.Copy(io.Discard, checked) // The verdict has its error.
	}
	_ = checked.Close()
	if refusal := <-verdict; refusal != nil && !errors.Is(refusal, io.ErrClosedPipe) {
		err = refusal
	}
	if err != nil {
		return false, errors.Join(fmt.Errorf("filling the Docker volume %s: %w", name, plain(err)), d.abandonCopy(steady, id, handle, true))
	}
	return true, d.Remove(steady, id)
}

// AbandonCopies undoes what an agent that was killed during a copy has left.
func (d *Driver) AbandonCopies(ctx context.Context) {
	copiers, err := d.list(ctx, labels{labelRole: roleCopier, labelNode: d.config.Node})
	for _, c := range copiers {
		if handle := c.Labels[labelHandle]; handle != "" {
			err = errors.Join(err, d.abandonCopy(ctx, c.ID, handle, c.Labels[labelFilling] == "true"))
		} else {
			err = errors.Join(err, d.Remove(ctx, c.ID))
		}
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("could not clear up after an interrupted copy of a volume", "error", err)
	}
}

func (d *Driver) abandonCopy(ctx context.Context, id, handle string, filling bool) error {
	users, err := d.usersOf(ctx, handle)
	for _, user := range users {
		// A listing can lag behind a pause.
		if now, failure := d.api.ContainerInspect(ctx, user.ID); failure == nil && now.State.Paused {
			err = errors.Join(err, d.api.ContainerUnpause(ctx, user.ID))
		}
	}
	if err == nil {
		err = d.Remove(ctx, id)
	}
	if err == nil && filling {
		err = d.RemoveVolume(ctx, handle)
	}
	return err
}

// usersOf returns the live containers of every pod on the engine that mounts a volume.
func (d *Driver) usersOf(ctx context.Context, handle string) ([]container.Summary, error) {
	root, err := d.VolumePath(ctx, handle)
	if err != nil {
		return nil, err
	}
	all, err := d.list(ctx, nil)
	pods := map[string]bool{}
	for _, c := range all {
		if slices.ContainsFunc(c.Mounts, func(m container.MountPoint) bool {
			return m.Name == d.volumeName(handle) || strings.HasPrefix(m.Source+"/", root+"/")
		}) {
			pods[c.Labels[labelPodUID]] = true
		}
	}
	return slices.DeleteFunc(all, func(c container.Summary) bool {
		return c.Labels[labelRole] != roleContainer || !pods[c.Labels[labelPodUID]] || c.State != container.StateRunning && c.State != container.StatePaused
	}), err
}
