package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	cpuPeriod = 100_000
	// The kernel takes no smaller quota.
	leastCPUQuota = 1000
	// Pods compete directly with the engine's other containers, each of which has a whole CPU's
	// weight, so one that requests nothing would starve at Kubernetes' minimum.
	leastMilliCPU = 100
	nobody        = "65535:65535"
)

var rotatedLog = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"}}

// RunSandbox starts a pod's sandbox, with nothing but loopback in its network namespace.
func (d *Driver) RunSandbox(ctx context.Context, pod engine.PodID, hostname string, address netip.Addr, sysctls map[string]string, loans []engine.Loan) error {
	// Other runtimes let a pod listen on port 80 without being root, and images count on it.
	settings := map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	maps.Copy(settings, sysctls)
	host := &container.HostConfig{
		NetworkMode: "none", IpcMode: container.IPCModeShareable, LogConfig: container.LogConfig{Type: "none"},
		Sysctls: settings,
	}
	d.lend(host, loans)
	id, err := d.createAnchor(ctx, d.name(pod, "POD"), &container.Config{
		Cmd: []string{"pause"}, Hostname: hostname, User: nobody,
		// This skips the engine's network set-up, which is most of the time that a start takes.
		NetworkDisabled: true,
		Labels:          d.stamp(roleSandbox, d.podLabels(pod), labels{labelPodAddress: address.String()}),
	}, host)
	if err != nil {
		return blameLoan(err, loans)
	}
	if err := d.Start(ctx, id); err != nil {
		return errors.Join(err, d.Remove(ctx, id))
	}
	return nil
}

func (d *Driver) createAnchor(ctx context.Context, name string, config *container.Config, host *container.HostConfig) (string, error) {
	config.Image = d.config.AnchorImage
	host.CapDrop, host.SecurityOpt = []string{"ALL"}, []string{"no-new-privileges"}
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
			labelImage: spec.Image, labelImageID: cmp.Or(spec.Content.Digest, spec.Content.ID),
			labelAttempt: strconv.Itoa(int(spec.Attempt)), labelCrashes: strconv.Itoa(int(spec.Crashes)),
		}),
	}
	name := fmt.Sprintf("%s_%d", d.name(spec.Pod, spec.Name), spec.Attempt)
	created, err := d.api.ContainerCreate(ctx, config, hostConfig(spec), nil, nil, name)
	if err != nil {
		return "", plain(err)
	}
	// An engine that cannot enforce a limit drops it with no more than a warning.
	for _, warning := range created.Warnings {
		if strings.Contains(warning, "discarded") && !strings.Contains(warning, "hares") {
			return "", errors.Join(fmt.Errorf("the engine cannot enforce the container's limits: %s", warning), d.Remove(ctx, created.ID))
		}
	}
	return created.ID, nil
}

// Start starts a container that has been created.
func (d *Driver) Start(ctx context.Context, id string) error {
	return plain(d.api.ContainerStart(ctx, id, container.StartOptions{}))
}

func hostConfig(spec engine.Spec) *container.HostConfig {
	sandbox, security := "container:"+spec.Sandbox, spec.Security
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(sandbox), IpcMode: container.IpcMode(sandbox), LogConfig: rotatedLog,
		GroupAdd: security.Groups, CapAdd: security.AddCapabilities, CapDrop: security.DropCapabilities,
		Privileged: security.Privileged, ReadonlyRootfs: security.ReadOnlyRoot,
		Resources: container.Resources{
			CPUShares: max(spec.Resources.RequestMilliCPU, leastMilliCPU) * 1024 / 1000,
			Memory:    spec.Resources.LimitMemory, MemorySwap: spec.Resources.LimitMemory,
		},
	}
	if limit := spec.Resources.LimitMilliCPU; limit > 0 {
		host.CPUPeriod, host.CPUQuota = cpuPeriod, max(limit*cpuPeriod/1000, leastCPUQuota)
	}
	if spec.ShareProcesses {
		host.PidMode = container.PidMode(sandbox)
	}
	for option, asked := range map[string]bool{
		"no-new-privileges": security.NoNewPrivileges, "seccomp=unconfined": security.NoSeccomp, "apparmor=unconfined": security.NoAppArmor,
	} {
		if asked {
			host.SecurityOpt = append(host.SecurityOpt, option)
		}
	}
	for _, m := range spec.Mounts {
		host.Mounts = append(host.Mounts, bind(m))
	}
	return host
}

func bind(m engine.Mount) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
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
