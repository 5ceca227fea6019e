// Command node-agent runs a node's pods on a Docker engine. docs/nodes.md describes what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/calls"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/errands"
	"wherry.dev/wherry/services/node-agent/forward"
	"wherry.dev/wherry/services/node-agent/guest"
	"wherry.dev/wherry/services/node-agent/node"
	"wherry.dev/wherry/services/node-agent/pods"
	"wherry.dev/wherry/services/node-agent/tunnel"
	"wherry.dev/wherry/services/node-agent/volumes"
)

func main() {
	if len(os.Args) == 1 {
		service.Main("node-agent", run)
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := guest.Run(ctx, os.Args[1:], os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

type settings struct {
	docker.Config
	// hostAddress is valid if this agent is the one that opens ports on the host.
	hostAddress  netip.Addr
	ingressPorts forward.IngressPorts
	// engine names the Docker engine. A node that is not told shares its volumes with no other.
	engine string
	server hosts.Server
}

// sharedFolder is a volume that all the agents of an engine mount.
const sharedFolder = "/var/lib/wherry-pulls"

func readSettings() (settings, error) {
	s := settings{Config: docker.Config{
		Socket: "/var/run/docker.sock", Shared: sharedFolder,
		Cluster: service.Setting("WHERRY_CLUSTER", ""), Node: service.Setting("WHERRY_NODE", ""), AnchorImage: service.Setting("WHERRY_ANCHOR_IMAGE", ""),
	}}
	if s.Cluster == "" || s.Node == "" || s.AnchorImage == "" {
		return s, errors.New("set WHERRY_CLUSTER, WHERRY_NODE and WHERRY_ANCHOR_IMAGE, as compose.yaml does")
	}
	s.engine = service.Setting("WHERRY_ENGINE", s.Node)
	if faults := validation.IsValidLabelValue(s.engine); len(faults) > 0 {
		return s, fmt.Errorf("WHERRY_ENGINE cannot be %q: %s", s.engine, faults[0])
	}
	var err error
	if s.server, err = hosts.ServerFromEnvironment(); err != nil {
		return s, err
	}
	switch ports := service.Setting("WHERRY_HOST_PORTS", "off"); ports {
	case "off":
	case "on":
		text := service.Setting("WHERRY_HOST_ADDRESS", "127.0.0.1")
		if s.hostAddress, _ = netip.ParseAddr(text); !s.hostAddress.IsValid() {
			return s, fmt.Errorf("WHERRY_HOST_ADDRESS must be an IP address of the host, not %q", text)
		}
		if s.ingressPorts, err = forward.ReadIngressPorts(); err != nil {
			return s, err
		}
	default:
		return s, fmt.Errorf("WHERRY_HOST_PORTS must be on or off, not %q", ports)
	}
	return s, nil
}

func run(ctx context.Context) error {
	s, err := readSettings()
	if err != nil {
		return err
	}
	driver, err := docker.Connect(ctx, s.Config)
	if err != nil {
		return err
	}
	defer driver.Close()
	host, err := survey(ctx, driver)
	if err != nil {
		return err
	}
	gateway, err := client.Enrol(ctx, join.Agent)
	if err != nil {
		return err
	}
	defer gateway.Close()
	slog.Info("running the node's pods", "node", s.Node, "address", host.holder.Address, "engine", host.machine.EngineVersion)
	return serve(ctx, s, host, driver, gateway)
}

func serve(ctx context.Context, s settings, host site, driver *docker.Driver, gateway *client.Client) error {
	view, services := &nodeView{}, &cache.Cache{}
	config, err := equip(pods.Config{
		Node: s.Node, Address: host.holder.Address, Gateway: gateway, Driver: driver, View: &view.Cache, Services: services,
		Files: volumes.Store{Disk: host.disk.Join("pods"), Memory: host.memory.Join("pods")},
	}, host)
	if err != nil {
		return err
	}
	manager := pods.New(config)

	// What the store holds from an earlier run is not to be trusted until each part has gone over it.
	var awaited []<-chan struct{}
	await := func() func() {
		done := make(chan struct{})
		awaited = append(awaited, done)
		return sync.OnceFunc(func() { close(done) })
	}
	own, err := newUnbound(manager, host, await)
	if err != nil {
		return err
	}
	view.OnChange = func(s *cache.State, changes []cache.Change) {
		manager.Notice(s, changes)
		own.mirrors.Notice(s, changes)
	}
	keeper := node.Keeper{
		Name: s.Node, Address: host.holder.Address, Public: host.public, Machine: host.machine, Engine: s.engine, Warden: config.Warden,
		Driver: driver, Gateway: gateway, View: &view.Cache, Stored: await(),
	}
	ports := &forward.Keeper{
		Node: s.Node, Host: s.hostAddress, Public: host.public, Ingress: s.ingressPorts, Holder: host.holder, Targets: host.disk.Join("forwarders"),
		Driver: driver, Gateway: gateway, Services: services,
	}
	link := &tunnel.Keeper{Node: s.Node, Holder: host.holder, Server: s.server, Driver: driver, Nodes: services, Fits: config.CNI == nil, Tried: await()}
	services.OnChange = func(state *cache.State, changes []cache.Change) {
		if link.Notice(state, changes); s.hostAddress.IsValid() {
			ports.Notice(state, changes)
		}
	}
	holder := &holderGuard{driver: driver, holder: host.holder}

	group, ctx := errgroup.WithContext(ctx)
	always := func(part func(context.Context)) { group.Go(func() error { part(ctx); return nil }) }
	if s.hostAddress.IsValid() {
		ports.Stored = await()
		group.Go(func() error { return ports.Run(ctx) })
	}
	group.Go(func() error { return manager.Run(ctx) })
	group.Go(func() error { return keeper.Run(ctx) })
	group.Go(func() error { return holder.run(ctx) })
	group.Go(func() error { return guardSocket(ctx, driver) })
	answerer := calls.Answerer{Spool: host.disk.Here, Driver: driver, View: &view.Cache, Meter: config.Warden.Meter, PodMeter: own.meter, Mirrors: own.mirrors}
	always(func(ctx context.Context) {
		driver.AbandonCopies(ctx)
		gateway.EachGateway(ctx, answerer.Through)
	})
	always(func(ctx context.Context) { runEquipment(ctx, config, manager.Changed) })
	always(errands.Runner{Node: s.Node, Driver: driver, Gateway: gateway, View: &view.Cache}.Run)
	always(own.run)
	always(link.Run)
	always(reporter{gateway, view, manager, awaited}.run)
	always(func(ctx context.Context) { gateway.Follow(ctx, feed.NodeViewPrefix+s.Node, view) })
	always(func(ctx context.Context) { gateway.Follow(ctx, feed.PortsView, services) })
	always(func(ctx context.Context) {
		driver.Watch(ctx, docker.Watcher{
			Pod: manager.Changed, Forwarders: ports.Doubt, Holder: holder.doubted.Raise, Services: own.doubt, ServiceEnded: own.mirrors.Ended,
			Everything: func() { manager.Doubt(); ports.Doubt(); holder.doubted.Raise(); own.doubt() },
		})
	})
	return group.Wait()
}
