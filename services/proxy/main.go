// Command proxy runs a node's network: Services, the routes between nodes, the pods' confinement,
// NetworkPolicies and cluster DNS. docs/network.md describes what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netns"
	"golang.org/x/sync/errgroup"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/proxy/clusterdns"
	"wherry.dev/wherry/services/proxy/kernel"
	"wherry.dev/wherry/services/proxy/rules"
)

// dockerResolver is where the engine answers DNS queries in every container's namespace.
const dockerResolver = "127.0.0.11:53"

func main() { service.Main("proxy", run) }

func run(ctx context.Context) error {
	name, egress := service.Setting("WHERRY_NODE", ""), service.Setting("WHERRY_EGRESS", "on")
	if name == "" {
		return errors.New("WHERRY_NODE must name the node whose network namespace the proxy is in")
	}
	if egress != "on" && egress != "off" {
		return fmt.Errorf("WHERRY_EGRESS must be on or off, not %q", egress)
	}
	// Credentials come first, so that a proxy started outside a cluster changes nothing.
	gateway, err := client.Dial(client.FromEnvironment())
	if err != nil {
		return err
	}
	defer gateway.Close()
	namespace, err := kernel.Open(netns.None(), egress == "on")
	if err != nil {
		return err
	}
	defer namespace.Close()
	udp, tcp, err := clusterdns.Listen(netip.AddrPortFrom(network.DNS, 53).String())
	if err != nil {
		return err
	}
	slog.Info("pods are confined", "node", name, "address", namespace.Address(), "egress", egress)

	reports := newReporter(gateway.Report)
	f := newFollower(rules.Node{Name: name, Address: namespace.Address()}, namespace, reports.reached)
	resolver := &clusterdns.Server{Cache: &f.cache}
	if egress == "on" {
		resolver.Upstream = dockerResolver
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.run(ctx) })
	group.Go(func() error { return resolver.Serve(ctx, udp, tcp) })
	group.Go(func() error { gateway.Follow(ctx, feed.ProxyView, &f.cache); return nil })
	group.Go(func() error { reports.run(ctx); return nil })
	return group.Wait()
}
