package docker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/engine"
)

// ErrPortTaken means that something else on the host has a port.
var ErrPortTaken = errors.New("the port is taken")

// Forwarder is a container that publishes one port on the host.
type Forwarder struct {
	// Owner is the Service or pod whose port it is.
	Owner types.UID
	Host  netip.AddrPort
	// Protocol is "tcp" or "udp".
	Protocol string
}

// FoundForwarder is a forwarder that exists.
type FoundForwarder struct {
	Forwarder
	ID      string
	Running bool
}

// Forwarders returns those that this node's agent has made.
func (d *Driver) Forwarders(ctx context.Context) ([]FoundForwarder, error) {
	found, err := d.inspect(ctx, labels{labelRole: roleForwarder, labelForwardedBy: d.config.Node})
	var forwarders []FoundForwarder
	for _, c := range found {
		label := c.Config.Labels
		host, _ := netip.ParseAddrPort(label[labelHostAddress])
		forwarders = append(forwarders, FoundForwarder{Forwarder{types.UID(label[labelService]), host, label[labelProtocol]}, c.ID, c.State.Running})
	}
	return forwarders, err
}

// RunForwarder starts a forwarder on a network, and returns its ID. It relays to the addresses in
// the file at targets, a path on the engine's host.
func (d *Driver) RunForwarder(ctx context.Context, f Forwarder, network, targets string) (string, error) {
	number := strconv.Itoa(int(f.Host.Port()))
	port := nat.Port(number + "/" + f.Protocol)
	id, err := d.createAnchor(ctx, fmt.Sprintf("%s_forwarder_%s_%s", d.config.Cluster, f.Protocol, number), &container.Config{
		Cmd:  []string{"forward", f.Protocol, number, path.Join("/targets", path.Base(targets))},
		User: nobody, ExposedPorts: nat.PortSet{port: {}},
		Labels: d.stamp(roleForwarder, labels{
			labelForwardedBy: d.config.Node, labelService: string(f.Owner), labelHostAddress: f.Host.String(), labelProtocol: f.Protocol,
		}),
	}, &container.HostConfig{
		NetworkMode: container.NetworkMode(network), LogConfig: rotatedLog,
		PortBindings: nat.PortMap{port: {{HostIP: f.Host.Addr().String(), HostPort: number}}},
		// The folder, because the file is replaced whole when it changes.
		Mounts: []mount.Mount{bind(engine.Mount{Source: path.Dir(targets), Target: "/targets", ReadOnly: true})},
		// A relay opens a connection for each that it takes, all to one address.
		Sysctls: map[string]string{"net.ipv4.tcp_tw_reuse": "1"},
	})
	if err != nil {
		return "", err
	}
	if err = d.Start(ctx, id); err == nil {
		return id, nil
	}
	for _, phrase := range []string{"address already in use", "port is already allocated", "ports are not available"} {
		if strings.Contains(strings.ToLower(err.Error()), phrase) {
			err = ErrPortTaken
		}
	}
	return "", errors.Join(err, d.Remove(ctx, id))
}

// AwaitListening returns once a forwarder has said that it listens.
func (d *Driver) AwaitListening(ctx context.Context, id string) error {
	output, input := io.Pipe()
	defer output.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { input.CloseWithError(d.Logs(ctx, engine.Container{ID: id}, LogOptions{Follow: true}, input)) }()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return fmt.Errorf("waiting for the forwarder to listen: %w", err)
	}
	if line = strings.TrimSpace(line); line != "listening" {
		return fmt.Errorf("the forwarder failed: %s", line)
	}
	return nil
}
