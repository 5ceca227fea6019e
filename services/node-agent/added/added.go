// Package added keeps the containers of the nodes that `wherry node add` has made on this engine.
// Their volumes are the record of them, so they come back with this agent after the cluster was down.
package added

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/docker"
)

const retryPause = 2 * time.Second

// Keeper is safe for concurrent use.
type Keeper struct {
	Driver *docker.Driver
	// Size and Eviction are the text of this node's settings, which a new node starts from.
	Size, Eviction string
	// Tried is called once the nodes have been started, or have failed to.
	Tried func()

	doubted service.Signal
	// mu keeps a node that is being removed from being put back.
	mu sync.Mutex
}

// Doubt has the containers looked at again.
func (k *Keeper) Doubt() { k.doubted.Raise() }

// Run returns when ctx ends, and leaves the nodes running.
func (k *Keeper) Run(ctx context.Context) {
	// Like `docker compose up`, this agent's start also starts the nodes that were stopped.
	for start := true; ; {
		doubted := k.doubted.Next()
		var again <-chan time.Time
		switch err := k.keepAll(ctx, start); {
		case err == nil:
			start = false
			k.Tried()
		case errors.Is(err, docker.ErrNoModel): // Its start is an event.
		case ctx.Err() == nil:
			slog.Warn("cannot keep the added nodes; trying again", "error", err)
			again = time.After(retryPause)
			k.Tried()
		}
		select {
		case <-doubted:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) keepAll(ctx context.Context, start bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	nodes, err := k.Driver.AddedNodes(ctx)
	for _, node := range nodes {
		err = errors.Join(err, k.Driver.KeepNode(ctx, node, start))
	}
	return err
}

// Add starts a new node.
func (k *Keeper) Add(ctx context.Context, order *wherryv1.AddNode) error {
	node, err := k.define(order)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// One of the same name has lost its credentials, or the gateway would have refused the name.
	if _, err := k.remove(ctx, &wherryv1.RemoveNode{Name: order.GetName()}); err != nil {
		return err
	}
	return k.Driver.KeepNode(ctx, node, true)
}

// define says how a new node differs from this one.
func (k *Keeper) define(order *wherryv1.AddNode) (docker.AddedNode, error) {
	name, token := order.GetName(), order.GetJoinToken()
	agent := map[string]string{"WHERRY_NODE": name, "WHERRY_JOIN_TOKEN": token, "WHERRY_HOST_PORTS": "", "WHERRY_ADDS_NODES": ""}
	size := slices.DeleteFunc([]string{"cpu=" + order.GetCpu(), "memory=" + order.GetMemory()}, func(part string) bool { return strings.HasSuffix(part, "=") })
	if len(size) > 0 {
		// Of two amounts of one resource, the later counts.
		whole := strings.TrimPrefix(k.Size+","+strings.Join(size, ","), ",")
		if _, err := capacity.New(nil, whole, k.Eviction); err != nil {
			return docker.AddedNode{}, err // Its agent would not start.
		}
		agent["WHERRY_NODE_SIZE"] = whole
	}
	return docker.AddedNode{Name: name, Settings: map[string]map[string]string{
		"holder": {"WHERRY_NODE": name}, "agent": agent, "proxy": {"WHERRY_NODE": name, "WHERRY_JOIN_TOKEN": token},
	}}, nil
}

// Remove touches nothing unless the node is one that was added.
func (k *Keeper) Remove(ctx context.Context, order *wherryv1.RemoveNode) (found bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.remove(ctx, order)
}

func (k *Keeper) remove(ctx context.Context, order *wherryv1.RemoveNode) (found bool, err error) {
	nodes, err := k.Driver.AddedNodes(ctx)
	found = slices.ContainsFunc(nodes, func(node docker.AddedNode) bool { return node.Name == order.GetName() })
	if !found || order.GetDryRun() {
		return found, err
	}
	slog.Info("removing an added node", "node", order.GetName())
	return true, k.Driver.RemoveNode(ctx, order.GetName())
}
