// Command proxy runs a node's network: Services, the routes between nodes, the pods' confinement,
// NetworkPolicies, cluster DNS and Ingresses. docs/network.md describes what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/vishvananda/netns"
	"golang.org/x/sync/errgroup"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/proxy/clusterdns"
	"wherry.dev/wherry/services/proxy/health"
	"wherry.dev/wherry/services/proxy/ingress"
	"wherry.dev/wherry/services/proxy/kernel"
	"wherry.dev/wherry/services/proxy/rules"
)

// dockerResolver is where the engine answers DNS queries in every container's namespace.
const dockerResolver = "127.0.0.11:53"

// dnsPatience outlasts the five seconds after which a resolver asks again.
const dnsPatience = 6 * time.Second

func main() { service.Main("proxy", run) }

func run(ctx context.Context) error {
	name, egress := service.Setting("WHERRY_NODE", ""), service.Setting("WHERRY_EGRESS", "on")
	if name == "" {
		return errors.New("WHERRY_NODE must name the node whose network namespace the proxy is in")
	}
	if egress != "on" && egress != "off" {
		return fmt.Errorf("WHERRY_EGRESS must be on or off, not %q", egress)
	}
	upstream, err := upstreamOf(egress == "on")
	if err != nil {
		return err
	}
	server, err := hosts.ServerFromEnvironment()
	if err != nil {
		return err
	}
	// Credentials come first, so that a proxy started outside a cluster changes nothing.
	gateway, err := client.Enrol(ctx, join.Proxy)
	if err != nil {
		return err
	}
	defer gateway.Close()
	namespace, err := kernel.Open(netns.None(), egress == "on", server)
	if err != nil {
		return err
	}
	defer namespace.Close()
	udp, tcp, err := clusterdns.Listen(netip.AddrPortFrom(network.DNS, 53).String())
	if err != nil {
		return err
	}
	slog.Info("pods are confined", "node", name, "address", namespace.Address(), "egress", egress)

	reports := newReporter(gateway.TryReport)
	address, front := namespace.Address().Addr(), &entrance{dataplane: namespace, ruled: make(chan struct{}, 1)}
	f := newFollower(rules.Node{Name: name, Address: namespace.Address(), Server: server}, front, reports.reached)
	directory := &ingress.Directory{Cache: &f.cache, Node: name}
	checks := &health.Server{Cache: &f.cache, Node: name, Address: address}
	front.server, f.listeners = ingress.NewServer(directory, directory.Dial), append(f.listeners, directory.Notice, checks.Notice)
	go gateway.Attend(ctx, f.answers(namespace))
	resolver := &clusterdns.Server{Cache: &f.cache, Upstream: upstream, Patience: dnsPatience}

	// Rules and DNS go on while the Ingresses' requests are drained.
	running, drained := context.WithCancel(context.WithoutCancel(ctx))
	defer drained()
	group, running := errgroup.WithContext(running)
	group.Go(func() error {
		defer drained()
		serving, stop := context.WithCancel(running)
		defer stop()
		context.AfterFunc(ctx, stop)
		return front.serve(serving, address)
	})
	group.Go(func() error { checks.Run(running); return nil })
	group.Go(func() error { return f.run(running) })
	group.Go(func() error { return resolver.Serve(running, udp, tcp) })
	group.Go(func() error { gateway.Follow(running, feed.ProxyView, &f.cache); return nil })
	group.Go(func() error { reports.run(running); return nil })
	return group.Wait()
}

// upstreamOf returns the resolver for names outside the cluster, or "" if there is none.
func upstreamOf(egress bool) (string, error) {
	text := service.Setting("WHERRY_DNS_UPSTREAM", "")
	if text == "" && egress {
		return dockerResolver, nil
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(address, 53).String(), nil
	}
	if _, err := netip.ParseAddrPort(text); err != nil && text != "" {
		return "", fmt.Errorf("WHERRY_DNS_UPSTREAM must be an IP address, with or without a port, not %q", text)
	}
	return text, nil
}
