package docker

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"wherry.dev/wherry/services/node-agent/engine"
)

// roleClaim sets the volumes of claims apart from those of the cluster's own services.
const roleClaim = "claim"

func (d *Driver) volumeName(handle string) string { return d.config.Cluster + "_" + handle }

// CreateVolume makes the volume of a claim, unless it is there.
func (d *Driver) CreateVolume(ctx context.Context, handle string) error {
	name := d.volumeName(handle)
	made, err := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels{labelCluster: d.config.Cluster, labelRole: roleClaim}})
	if err != nil {
		return fmt.Errorf("creating the Docker volume %s: %w", name, plain(err))
	}
	return d.checkOwn(made)
}

// VolumePath returns where the engine's host has the volume of a claim. A missing one is an error,
// because an empty one in its place would hide the loss.
func (d *Driver) VolumePath(ctx context.Context, handle string) (string, error) {
	name := d.volumeName(handle)
	found, err := d.api.VolumeInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return "", fmt.Errorf("the Docker volume %s does not exist: restore it, or delete the claim to start afresh", name)
	}
	if err != nil {
		return "", fmt.Errorf("looking for the Docker volume %s: %w", name, plain(err))
	}
	return found.Mountpoint, d.checkOwn(found)
}

// RemoveVolume deletes the volume of a claim with its data. The engine refuses while a container has it.
func (d *Driver) RemoveVolume(ctx context.Context, handle string) error {
	name := d.volumeName(handle)
	found, err := d.api.VolumeInspect(ctx, name)
	if err == nil {
		if err := d.checkOwn(found); err != nil {
			return err
		}
		err = d.api.VolumeRemove(ctx, name, false)
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing the Docker volume %s: %w", name, plain(err))
	}
	return nil
}

func (d *Driver) checkOwn(v volume.Volume) error {
	if v.Labels[labelCluster] != d.config.Cluster || v.Labels[labelRole] != roleClaim {
		return fmt.Errorf("the Docker volume %s is left alone, because it lacks the labels %s=%s and %s=%s", v.Name, labelCluster, d.config.Cluster, labelRole, roleClaim)
	}
	return nil
}

// lend mounts loans in a sandbox, below a folder that only root can enter, because the containers of
// a pod that shares its processes can see the sandbox's files.
func (d *Driver) lend(host *container.HostConfig, loans []engine.Loan) {
	if len(loans) > 0 {
		host.Tmpfs = map[string]string{engine.LoanFolder: "mode=700"}
	}
	for _, loan := range loans {
		target := path.Join(engine.LoanFolder, loan.Name)
		switch {
		case loan.Handle != "":
			host.Mounts = append(host.Mounts, mount.Mount{
				Type: mount.TypeVolume, Source: d.volumeName(loan.Handle), Target: target, VolumeOptions: &mount.VolumeOptions{NoCopy: true},
			})
		case loan.Shared:
			host.Mounts = append(host.Mounts, mount.Mount{
				Type: mount.TypeBind, Source: loan.Path, Target: target, ReadOnly: true,
				BindOptions: &mount.BindOptions{Propagation: mount.PropagationRShared, ReadOnlyNonRecursive: true},
			})
		// Only this older form creates a missing path, and it has no way to quote a colon.
		case loan.Create && path.IsAbs(loan.Path) && !strings.Contains(loan.Path, ":"):
			host.Binds = append(host.Binds, loan.Path+":"+target)
		default:
			host.Mounts = append(host.Mounts, bind(engine.Mount{Source: loan.Path, Target: target}))
		}
	}
}

// MissingLoanError means that the engine's host does not have a loan's path.
type MissingLoanError struct{ Name string }

func (e *MissingLoanError) Error() string { return "the host has no path for the volume " + e.Name }

// blameLoan turns the engine's refusal of a sandbox into a MissingLoanError, if that is what it says.
func blameLoan(err error, loans []engine.Loan) error {
	for _, loan := range loans {
		if loan.Handle == "" && strings.HasSuffix(err.Error(), "source path does not exist: "+loan.Path) {
			return &MissingLoanError{loan.Name}
		}
	}
	return err
}
