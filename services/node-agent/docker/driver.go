// Package docker is the agent's driver for the Docker engine, and the only package that knows
// Docker's types. It finds containers by their labels, and only those of its own cluster.
package docker

import (
	"context"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
)

// The anchor reads some of these labels too, and containers outlive an upgrade, so they are fixed.
const (
	labelCluster      = "wherry.dev/cluster"
	labelRole         = "wherry.dev/role"
	labelNode         = "wherry.dev/node"
	labelPodNamespace = "wherry.dev/pod-namespace"
	labelPodName      = "wherry.dev/pod-name"
	labelPodUID       = "wherry.dev/pod-uid"
	labelPodAddress   = "wherry.dev/pod-address"
	labelContainer    = "wherry.dev/container"
	labelSandbox      = "wherry.dev/sandbox"
	labelImage        = "wherry.dev/image"
	labelImageID      = "wherry.dev/image-id"
	labelAttempt      = "wherry.dev/attempt"
	labelCrashes      = "wherry.dev/crashes"
	labelRound        = "wherry.dev/round"
	labelForwardedBy  = "wherry.dev/forwarded-by"
	labelService      = "wherry.dev/service-uid"
	labelHostAddress  = "wherry.dev/host-address"
	labelProtocol     = "wherry.dev/protocol"

	roleHolder    = "holder"
	roleAgent     = "agent"
	roleSandbox   = "sandbox"
	roleContainer = "container"
	roleForwarder = "forwarder"
)

const (
	// oldestAPI is that of Docker Engine 20.10.
	oldestAPI = "1.41"
	// connectTimeout covers an engine that starts containers long before it serves its API.
	connectTimeout = 2 * time.Minute
	pingTimeout    = 10 * time.Second
)

// Config says which engine to drive, and for whom.
type Config struct {
	Socket        string
	Cluster, Node string
	AnchorImage   string
	// Shared is a folder that every agent of the engine has.
	Shared string
}

// Driver runs the containers of one node. It is safe for concurrent use.
type Driver struct {
	config      Config
	api         *client.Client
	knownGuards atomic.Pointer[guards]
}

// Connect agrees on an API version with the engine.
func Connect(ctx context.Context, config Config) (*Driver, error) {
	if info, err := os.Stat(config.Socket); err != nil || info.Mode().Type() != os.ModeSocket {
		return nil, fmt.Errorf("there is no Docker socket at %s: start Docker, and set WHERRY_DOCKER_SOCKET if its socket is elsewhere", config.Socket)
	}
	api, err := client.NewClientWithOpts(client.WithHost("unix://"+config.Socket), client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, fmt.Errorf("connecting to the Docker engine: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ping, err := api.Ping(ctx)
	if err != nil {
		return nil, fmt.Errorf("the Docker engine does not answer at %s, so check that it is running (%w)", config.Socket, err)
	}
	if versions.LessThan(ping.APIVersion, oldestAPI) {
		return nil, fmt.Errorf("the Docker engine speaks API %s and Wherry needs %s: upgrade to Docker Engine 20.10 or later", ping.APIVersion, oldestAPI)
	}
	api.NegotiateAPIVersionPing(ping)
	return &Driver{config: config, api: api}, nil
}

// Ping says why the engine does not answer, if it does not.
func (d *Driver) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if _, err := d.api.Ping(ctx); err != nil {
		return fmt.Errorf("the Docker engine does not answer, so check that it is running (%w)", err)
	}
	return nil
}

// Orphaned reports whether the socket that the agent has mounted is gone from the host. An engine that
// restarts and leaves its containers running makes a new one, which only a new mount shows.
func (d *Driver) Orphaned(ctx context.Context) bool {
	var socket syscall.Stat_t
	return syscall.Stat(d.config.Socket, &socket) == nil && socket.Nlink == 0 && d.Ping(ctx) != nil
}

// Close ends the connection, and leaves every container as it is.
func (d *Driver) Close() { _ = d.api.Close() }

// Remove removes a container, running or not, with the volumes that its image declared.
func (d *Driver) Remove(ctx context.Context, id string) error {
	err := d.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing container %.12s: %w", id, err)
	}
	return nil
}

// Signal sends a signal such as "SIGTERM". It is no error that the container has already ended.
func (d *Driver) Signal(ctx context.Context, id, signal string) error {
	err := d.api.ContainerKill(ctx, id, signal)
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return fmt.Errorf("sending %s to container %.12s: %w", signal, id, err)
	}
	return nil
}

type labels = map[string]string

// stamp returns the labels of a new container.
func (d *Driver) stamp(role string, more ...labels) labels {
	// A container inherits its image's labels, and those of an image that Compose built would
	// make it look like a part of that project.
	all := labels{labelCluster: d.config.Cluster, labelRole: role, "com.docker.compose.project": "", "com.docker.compose.service": ""}
	for _, some := range more {
		maps.Copy(all, some)
	}
	return all
}

// having matches the cluster's containers that have all the labels.
func (d *Driver) having(want labels) filters.Args {
	args := filters.NewArgs(filters.Arg("label", labelCluster+"="+d.config.Cluster))
	for name, value := range want {
		args.Add("label", name+"="+value)
	}
	return args
}

func (d *Driver) list(ctx context.Context, want labels) ([]container.Summary, error) {
	found, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: d.having(want)})
	if err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return found, nil
}

// inspect is list with every detail. A listing alone can lag behind an event.
func (d *Driver) inspect(ctx context.Context, want labels) ([]container.InspectResponse, error) {
	found, err := d.list(ctx, want)
	if err != nil {
		return nil, err
	}
	var details []container.InspectResponse
	for _, summary := range found {
		detail, err := d.api.ContainerInspect(ctx, summary.ID)
		if errdefs.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("inspecting container %.12s: %w", summary.ID, err)
		}
		details = append(details, detail)
	}
	return details, nil
}
