package main

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/proxy/ingress"
	"wherry.dev/wherry/services/proxy/rules"
)

// doorRetry is how often ports that a hostNetwork pod has taken are tried again.
const doorRetry = 5 * time.Second

// entrance is a dataplane that also serves Ingresses, from when it has its first rules. Until then
// its ports refuse connections, and forwarders go to another node.
type entrance struct {
	dataplane
	server *ingress.Server
	// ruled holds a token once the kernel has taken a change.
	ruled chan struct{}
}

func (e *entrance) Apply(change rules.Change) error {
	if err := e.dataplane.Apply(change); err != nil {
		return err
	}
	if change.Policies() {
		e.server.Reconnect()
	}
	select {
	case e.ruled <- struct{}{}:
	default:
	}
	return nil
}

// serve returns once ctx has ended and the requests under way have been answered.
func (e *entrance) serve(ctx context.Context, address netip.Addr) error {
	select {
	case <-e.ruled:
	case <-ctx.Done():
		return nil
	}
	for {
		doors, err := ingress.Listen(address)
		if err == nil {
			return e.server.Serve(ctx, doors...)
		}
		slog.Error("cannot serve Ingresses on this node; trying again", "error", err)
		if !service.Pause(ctx, doorRetry) {
			return nil
		}
	}
}
