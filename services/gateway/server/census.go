package server

import (
	"context"
	"net"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/census"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/internal/dockervolume"
)

func (g *gateway) newCensus(api net.Listener) *census.Census {
	// Gateways that listen on one address each may share a host.
	name := api.Addr().String()
	if host, err := os.Hostname(); err == nil && api.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		name = host
	}
	return &census.Census{
		Replica: name, Bus: g.bus, Nodes: g.nodesWithAgents,
		Servers: map[string]func(context.Context) error{"postgres": g.pipeline.Replica.Sync, "nats": g.bus.Ping},
	}
}

// nodesWithAgents leaves out a Node that somebody has merely written.
func (g *gateway) nodesWithAgents(ctx context.Context) []string {
	names := slices.Clone(g.Nodes)
	// If they cannot be read, the census says what is wrong with Postgres.
	nodes, _ := replica.Select[*corev1.Node](ctx, g.pipeline.Replica, replica.Selection{Kind: kinds.Node})
	for _, node := range nodes {
		if node.Labels[dockervolume.EngineLabel] != "" {
			names = append(names, node.Name)
		}
	}
	return names
}
