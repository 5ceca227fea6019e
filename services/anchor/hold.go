package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	// attemptPause separates the attempts at something that the engine was not ready for.
	attemptPause = 250 * time.Millisecond
	// reviveTimeout covers an engine that starts containers long before it serves its API.
	reviveTimeout = 2 * time.Minute
	// removalTimeout is how long clearing a node may take, beyond its pods' grace.
	removalTimeout = 45 * time.Second
)

// holder looks after what Compose does not know of: the order in which a node's containers must
// start, and the containers that its agent made.
type holder struct {
	engine        engine
	cluster, node string
	grace         time.Duration
}

func hold(ctx context.Context, grace string) error {
	h := holder{engine: "/var/run/docker.sock", cluster: os.Getenv("WHERRY_CLUSTER"), node: os.Getenv("WHERRY_NODE")}
	if h.cluster == "" || h.node == "" {
		return errors.New("set WHERRY_CLUSTER and WHERRY_NODE to the names of this cluster and node")
	}
	var err error
	if h.grace, err = time.ParseDuration(grace); err != nil || h.grace < 0 {
		return fmt.Errorf("the grace must be a duration such as 10s, not %q", grace)
	}
	if _, err := os.Stat(string(h.engine)); err != nil {
		return fmt.Errorf("there is no Docker socket at %s: mount the engine's socket there", h.engine)
	}
	slog.Info("holding the node's network", "node", h.node)
	if err := persist(ctx, reviveTimeout, h.revive); err != nil && ctx.Err() == nil {
		slog.Error("cannot start the node's agent and proxy; run `docker compose up -d`", "error", err)
	}
	<-ctx.Done()
	if err := h.stop(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("removing the containers of node %s: %w", h.node, err)
	}
	slog.Info("stopped")
	return nil
}

func persist(ctx context.Context, limit time.Duration, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(attemptPause):
		}
	}
}

// revive starts the agent and the proxy if they are down. An engine starts containers in any
// order, and gives up on one that joins a namespace which is not there yet.
func (h holder) revive(ctx context.Context) error {
	start := func(c container) error {
		switch c.State {
		case "exited":
			_, err := h.engine.call(ctx, "POST", "/containers/"+c.ID+"/start")
			return err
		case "restarting":
			return fmt.Errorf("container %.12s is still restarting", c.ID)
		}
		return nil
	}
	return errors.Join(h.each(ctx, "agent", start), h.each(ctx, "proxy", start))
}

// stop takes the node down. The agent goes first, or it would put back what is removed.
func (h holder) stop(ctx context.Context) error {
	if err := persist(ctx, h.grace+removalTimeout, func(ctx context.Context) error { return h.each(ctx, "agent", h.stopper(ctx)) }); err != nil {
		return err
	}
	added := make(chan error)
	go func() { added <- h.clearAdded(ctx) }()
	return errors.Join(persist(ctx, h.grace+removalTimeout, h.clear), <-added)
}

func (h holder) stopper(ctx context.Context) func(container) error {
	return func(c container) error {
		_, err := h.engine.call(ctx, "POST", fmt.Sprintf("/containers/%s/stop?t=%.0f", c.ID, h.grace.Seconds()))
		return err
	}
}

// clear removes the node's pods and forwarders. Its agent may have been started again meanwhile.
func (h holder) clear(ctx context.Context) error {
	stop, remove := h.stopper(ctx), func(c container) error { return h.engine.remove(ctx, c) }
	// The engine may still finish a creation that the agent asked for, so look until nothing is left.
	left := func(c container) error { return fmt.Errorf("container %.12s is still there", c.ID) }
	for _, step := range []struct {
		role string
		do   func(container) error
	}{
		{"agent", stop}, {"container", stop},
		{"forwarder", remove}, {"container", remove}, {"sandbox", remove},
		{"forwarder", left}, {"container", left}, {"sandbox", left},
	} {
		if err := h.each(ctx, step.role, step.do); err != nil {
			return err
		}
	}
	return nil
}

// each calls do for all of the node's containers that have a role, at once.
func (h holder) each(ctx context.Context, role string, do func(container) error) error {
	owner := "wherry.dev/node="
	if role == "forwarder" {
		owner = "wherry.dev/forwarded-by="
	}
	containers, err := h.engine.list(ctx, "wherry.dev/cluster="+h.cluster, "wherry.dev/role="+role, owner+h.node)
	if err != nil {
		return err
	}
	return together(containers, do)
}

func together(containers []container, do func(container) error) error {
	failures := make([]error, len(containers))
	var all sync.WaitGroup
	for i, c := range containers {
		all.Go(func() { failures[i] = do(c) })
	}
	all.Wait()
	return errors.Join(failures...)
}
