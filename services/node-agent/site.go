package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/volumes"
)

var errStranded = errors.New("the node's holder has stopped or restarted; the agent must start again to join its new network namespace")

var errOrphaned = errors.New("the Docker engine has stopped or restarted; the agent must start again to mount its new socket")

const socketPeriod = 5 * time.Second

// site is where the agent finds itself.
type site struct {
	machine      docker.Machine
	holder       docker.Holder
	disk, memory volumes.Folder
	// public is where other machines reach the host, if that is known.
	public netip.Addr
}

func survey(ctx context.Context, driver *docker.Driver) (s site, err error) {
	if s.machine, err = driver.Machine(ctx); err != nil {
		return s, err
	}
	if s.holder, err = driver.Holder(ctx); err != nil {
		return s, err
	}
	switch shared, err := podnet.SharedWith(s.holder.PID); {
	case err != nil:
		return s, fmt.Errorf("the agent cannot see its holder's network: give it `pid: host` and the capabilities that compose.yaml does (%w)", err)
	case !shared:
		return s, errStranded
	}
	s.public = publicAddress(ctx)
	s.disk.Here, s.memory.Here = "/var/lib/wherry", "/var/lib/wherry-memory"
	if s.disk.OnHost, err = driver.HostPath(ctx, s.disk.Here); err != nil {
		return s, err
	}
	s.memory.OnHost, err = driver.HostPath(ctx, s.memory.Here)
	return s, err
}

// guardSocket ends the agent when it can never reach the engine again.
func guardSocket(ctx context.Context, driver *docker.Driver) error {
	for service.Pause(ctx, socketPeriod) {
		if driver.Orphaned(ctx) {
			return errOrphaned
		}
	}
	return nil
}

// holderGuard ends the agent when the namespace that it is in is no longer the node's.
type holderGuard struct {
	driver  *docker.Driver
	holder  docker.Holder
	doubted service.Signal
}

func (g *holderGuard) run(ctx context.Context) error {
	for {
		doubted := g.doubted.Next()
		switch now, err := g.driver.Holder(ctx); {
		case errors.Is(err, docker.ErrNoHolder), err == nil && now != g.holder:
			return errStranded
		case err != nil && ctx.Err() == nil:
			slog.Warn("cannot look at the node's holder", "error", err)
		}
		select {
		case <-doubted:
		case <-ctx.Done():
			return nil
		}
	}
}
