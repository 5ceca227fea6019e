package main

import (
	"context"
	"fmt"
	"os"
	"sync"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/added"
	"wherry.dev/wherry/services/node-agent/meter"
	"wherry.dev/wherry/services/node-agent/mirrors"
	"wherry.dev/wherry/services/node-agent/pods"
	"wherry.dev/wherry/services/node-agent/static"
)

// unbound is the parts for what a node runs that no object asks for: static pods, Wherry's own
// services, and added nodes.
type unbound struct {
	mirrors *mirrors.Keeper
	meter   *meter.Meter
	// nodes is nil unless this is the agent that adds them to its engine.
	nodes *added.Keeper

	gateway  *client.Client
	folder   *static.Follower
	lastNode static.LastNode
}

// newUnbound must come before the view is followed. await returns what a part calls once it has caught up.
func newUnbound(manager *pods.Manager, host site, await func() func()) (*unbound, error) {
	u := &unbound{
		gateway:  manager.Gateway,
		lastNode: static.LastNode{Path: host.disk.Join("node").Here, Node: manager.Node, View: manager.View},
		mirrors: &mirrors.Keeper{
			Node: manager.Node, Address: manager.Address, Driver: manager.Driver, Gateway: manager.Gateway, View: manager.View,
			Static: manager.Static, Stored: await(),
		},
	}
	switch adds := service.Setting("WHERRY_ADDS_NODES", "off"); adds {
	case "off":
	case "on":
		u.nodes = &added.Keeper{
			Driver: manager.Driver, Size: service.Setting("WHERRY_NODE_SIZE", ""), Eviction: service.Setting("WHERRY_EVICTION", ""), Tried: await(),
		}
	default:
		return nil, fmt.Errorf("WHERRY_ADDS_NODES must be on or off, not %q", adds)
	}
	u.meter = &meter.Meter{Engine: mirrors.Engine{Driver: manager.Driver, Mirrors: u.mirrors}, Root: os.DirFS("/")}
	manager.StaticChanged = u.mirrors.Wake
	u.lastNode.Restore()
	u.folder = static.Follow(service.Setting("WHERRY_STATIC_PODS", "/etc/wherry/static-pods"), manager.Node, manager.Gateway, manager.View, manager.SetStatic)
	return u, nil
}

// doubt has the containers of services and added nodes looked at again.
func (u *unbound) doubt() {
	if u.mirrors.Doubt(); u.nodes != nil {
		u.nodes.Doubt()
	}
}

func (u *unbound) run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { u.mirrors.Run(ctx) })
	parts.Go(func() { u.folder.Run(ctx) })
	parts.Go(func() { u.lastNode.Keep(ctx) })
	var answers client.Answers
	if u.nodes != nil {
		answers.Nodes = u.nodes
		parts.Go(func() { u.nodes.Run(ctx) })
	}
	u.gateway.Attend(ctx, answers)
}
