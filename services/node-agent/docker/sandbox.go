package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/docker/docker/api/types/container"

	"wherry.dev/wherry/services/node-agent/engine"
)

const nobody = "65535:65535"

// RunSandbox starts a pod's sandbox. Unless it is on the node's network, it has nothing but loopback.
func (d *Driver) RunSandbox(ctx context.Context, spec engine.SandboxSpec) error {
	config := &container.Config{
		Cmd: []string{"pause"}, User: nobody,
		Labels: d.stamp(roleSandbox, d.podLabels(spec.Pod), labels{labelPodAddress: spec.Address.String()}),
	}
	host := &container.HostConfig{IpcMode: container.IPCModeShareable, LogConfig: container.LogConfig{Type: "none"}, Sysctls: map[string]string{}}
	switch {
	case spec.OnNode:
		holder, err := d.holderID(ctx)
		if err != nil {
			return err
		}
		host.NetworkMode = container.NetworkMode("container:" + holder)
	case spec.Joins != "":
		host.NetworkMode = container.NetworkMode("container:" + spec.Joins)
	default:
		isolate(config, host, spec.Hostname)
	}
	if !spec.Visited {
		// Nothing but the anchor's wait for a signal ever runs there, so a filter of system calls and
		// covers over /proc would only slow the start.
		host.SecurityOpt, host.MaskedPaths, host.ReadonlyPaths = []string{"seccomp=unconfined"}, []string{}, []string{}
	}
	maps.Copy(host.Sysctls, spec.Sysctls)
	d.lend(host, spec.Loans)
	id, err := d.createAnchor(ctx, d.name(spec.Pod, "POD"), config, host)
	if err != nil {
		return blameLoan(err, spec.Loans)
	}
	if err := d.Start(ctx, id); err != nil {
		return errors.Join(err, d.Remove(ctx, id))
	}
	return nil
}

// isolate gives a container a network namespace with nothing but loopback.
func isolate(config *container.Config, host *container.HostConfig, hostname string) {
	// This skips the engine's network set-up, which is most of the time that a start takes.
	config.NetworkDisabled, host.NetworkMode, config.Hostname = true, "none", hostname
	// Other runtimes let a pod listen on port 80 without being root, and images count on it.
	host.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
}

// gatePath is on the container's tmpfs, so it leaves no trace in the image's files.
const gatePath = "/dev/.wherry-gate"

// makeSolo turns a container into its own sandbox, with its command behind the gate.
func makeSolo(config *container.Config, host *container.HostConfig, spec engine.Spec) {
	isolate(config, host, spec.Solo.Hostname)
	maps.Copy(host.Sysctls, spec.Solo.Sysctls)
	host.IpcMode = container.IPCModeShareable
	host.Mounts = append(host.Mounts, bind(engine.Mount{Source: spec.Solo.Gate, Target: gatePath, ReadOnly: true}))
	config.Labels[labelPodAddress] = spec.Solo.Address.String()
	config.Entrypoint, config.Cmd = []string{gatePath}, spec.CommandLine()
}

func (d *Driver) holderID(ctx context.Context) (string, error) {
	found, err := d.list(ctx, labels{labelNode: d.config.Node, labelRole: roleHolder})
	if err != nil {
		return "", fmt.Errorf("looking for the node's holder: %w", err)
	}
	for _, c := range found {
		if c.State == container.StateRunning {
			return c.ID, nil
		}
	}
	return "", ErrNoHolder
}
