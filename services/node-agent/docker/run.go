package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

var rotatedLog = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"}}

func (d *Driver) createAnchor(ctx context.Context, name string, config *container.Config, host *container.HostConfig) (string, error) {
	config.Image = d.config.AnchorImage
	host.CapDrop, host.SecurityOpt = []string{"ALL"}, append(host.SecurityOpt, "no-new-privileges")
	created, err := d.api.ContainerCreate(ctx, config, host, nil, nil, name)
	if errdefs.IsNotFound(err) {
		return "", fmt.Errorf("%w; run `docker compose up -d --build` to restore it", plain(err))
	}
	return created.ID, plain(err)
}

// Create makes a container in its sandbox, and returns its ID.
func (d *Driver) Create(ctx context.Context, spec engine.Spec) (string, error) {
	config := &container.Config{
		Image: spec.Content.ID, Entrypoint: spec.Command, Cmd: spec.Args, Env: spec.Env,
		WorkingDir: spec.WorkingDir, User: spec.Security.User, OpenStdin: spec.Stdin, StdinOnce: spec.StdinOnce, Tty: spec.TTY,
		StopSignal: spec.StopSignal, StopTimeout: new(int(spec.Grace.Seconds())),
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels: d.stamp(roleContainer, d.podLabels(spec.Pod), labels{
			labelContainer: spec.Name, labelSandbox: spec.Sandbox,
			// Or its image could give it one.
			labelPodAddress: "",
			labelImage:      spec.Image, labelImageID: cmp.Or(spec.Content.Digest, spec.Content.ID),
			labelAttempt: strconv.Itoa(int(spec.Attempt)), labelCrashes: strconv.Itoa(int(spec.Crashes)), labelRound: strconv.Itoa(int(spec.Round)),
		}),
	}
	host := hostConfig(spec)
	if spec.Solo != nil {
		makeSolo(config, host, spec)
	}
	guards, err := d.guards(ctx, spec.Security)
	if err == nil {
		host.SecurityOpt, err = guards.options(spec.Security)
	}
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s_%d", d.name(spec.Pod, spec.Name), spec.Attempt)
	created, err := d.api.ContainerCreate(ctx, config, host, nil, nil, name)
	if err != nil {
		return "", plain(err)
	}
	if err := checkEnforced(created.Warnings); err != nil {
		return "", errors.Join(err, d.Remove(ctx, created.ID))
	}
	return created.ID, nil
}

// Start starts a container that has been created.
func (d *Driver) Start(ctx context.Context, id string) error {
	return plain(d.api.ContainerStart(ctx, id, container.StartOptions{}))
}

func hostConfig(spec engine.Spec) *container.HostConfig {
	sandbox, security := "container:"+spec.Holder, spec.Security
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(sandbox), IpcMode: container.IpcMode(sandbox), LogConfig: rotatedLog,
		GroupAdd: security.Groups, CapAdd: security.AddCapabilities, CapDrop: security.DropCapabilities,
		Privileged: security.Privileged, ReadonlyRootfs: security.ReadOnlyRoot,
		Resources: limitsOf(spec.Resources), OomScoreAdj: spec.OOMScore,
	}
	if spec.Processes == engine.Host {
		host.PidMode = engine.Host
	} else if spec.Processes != "" {
		host.PidMode = container.PidMode("container:" + spec.Processes)
	}
	if spec.HostIPC {
		host.IpcMode = container.IPCModeHost
	}
	for _, m := range spec.Mounts {
		host.Mounts = append(host.Mounts, bind(m))
	}
	return host
}

var propagations = map[corev1.MountPropagationMode]mount.Propagation{
	corev1.MountPropagationHostToContainer: mount.PropagationRSlave, corev1.MountPropagationBidirectional: mount.PropagationRShared,
}

func bind(m engine.Mount) mount.Mount {
	return mount.Mount{
		Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
		BindOptions: &mount.BindOptions{Propagation: propagations[m.Propagation], ReadOnlyForceRecursive: m.WhollyReadOnly},
	}
}

// name is the same every time, so the engine refuses a second copy of a container whose creation
// was interrupted.
func (d *Driver) name(pod engine.PodID, part string) string {
	return fmt.Sprintf("%s_%s_%s_%s_%.8s", d.config.Cluster, pod.Namespace, pod.Name, part, pod.UID)
}

func (d *Driver) podLabels(pod engine.PodID) labels {
	return labels{labelNode: d.config.Node, labelPodNamespace: pod.Namespace, labelPodName: pod.Name, labelPodUID: string(pod.UID)}
}

// plain leaves only the engine's own words of an error that users will read in a status.
func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), "Error response from daemon: "))
}
