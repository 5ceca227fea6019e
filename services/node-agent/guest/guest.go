// Package guest makes a Docker host a node of a cluster that runs on another, and undoes that. It runs
// once, in a container on the host's network, from the command that `wherry node token` prints.
package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/node-agent/docker"
)

const (
	socket      = "/var/run/docker.sock"
	dialTimeout = 10 * time.Second
)

// Run carries out a command line.
func Run(ctx context.Context, args []string, out io.Writer) error {
	switch {
	case len(args) == 3 && args[0] == "join":
		return joinServer(ctx, args[1], args[2], out)
	case len(args) == 1 && args[0] == "leave":
		return leave(ctx, out)
	}
	return errors.New("usage: node-agent [join HOST:PORT TOKEN | leave]")
}

func joinServer(ctx context.Context, server, token string, out io.Writer) error {
	claims, valid := join.Parse(token)
	if !valid {
		return errors.New("that is not a join token: `wherry node token` prints the whole command")
	}
	p := place{node: claims.Node, token: token}
	var err error
	if p.server.API, _, err = reach(ctx, server); err != nil {
		return err
	}
	applicant := join.Applicant{Gateway: p.gatewayURL(), Address: p.server.API.String(), Token: token}
	if p.terms, err = applicant.Terms(ctx); err != nil {
		return err
	}
	if p.server.RPC, p.address, err = reach(ctx, netip.AddrPortFrom(p.server.API.Addr(), p.terms.RPCPort).String()); err != nil {
		return err
	}
	node, err := p.define(os.Getenv)
	if err != nil {
		return err
	}
	driver, err := docker.Connect(ctx, docker.Config{Socket: socket, Cluster: p.terms.Cluster, Node: p.node, AnchorImage: join.GuestAnchorImage})
	if err != nil {
		return err
	}
	defer driver.Close()
	if err := p.makeRoom(ctx, driver); err != nil {
		return err
	}
	if err := driver.KeepGuest(ctx, node); err != nil {
		return err
	}
	if err := applicant.AwaitReady(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "node/%s joined, at %s\n", p.node, node.Settings["agent"]["WHERRY_PUBLIC_HOST"])
	return nil
}

// reach returns the addresses at both ends of a connection to the server.
func reach(ctx context.Context, server string) (there netip.AddrPort, here netip.Addr, err error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp4", server)
	if err != nil {
		return there, here, fmt.Errorf("reaching the server at %s, which its firewall must allow: %w", server, err)
	}
	defer conn.Close()
	there, here = netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String()).Addr()
	if !hosts.Routable(there.Addr()) {
		return there, here, fmt.Errorf("the server is at %s here, which a node could not reach: give `wherry node token` another with --server", there.Addr())
	}
	return there, here, nil
}

// makeRoom refuses a host that cannot take the node, and removes an earlier node of the same name.
func (p place) makeRoom(ctx context.Context, driver *docker.Driver) error {
	present, err := driver.Guest(ctx)
	switch {
	case err != nil:
		return err
	case present.Admission == p.terms.Admission:
		return nil
	case p.terms.Joined:
		return fmt.Errorf("node %s has joined from another host, or this one has lost its keys: use another name, or run `wherry node rm %[1]s` first", p.node)
	case present.Node == p.node && present.Cluster == p.terms.Cluster:
		if err := driver.RemoveGuest(ctx, present); err != nil {
			return err
		}
	case present.Node != "":
		return fmt.Errorf("this host is node %s of cluster %s already: `node-agent leave` in place of `node-agent join` ends that", present.Node, present.Cluster)
	}
	if occupied, err := driver.Occupied(ctx); occupied || err != nil {
		return cmp.Or(err, fmt.Errorf("this host runs a cluster named %s already; on the server, `wherry node add` adds a node", p.terms.Cluster))
	}
	addresses, err := net.InterfaceAddrs()
	return cmp.Or(err, p.checkNetwork(addresses))
}

func leave(ctx context.Context, out io.Writer) error {
	driver, err := docker.Connect(ctx, docker.Config{Socket: socket})
	if err != nil {
		return err
	}
	defer driver.Close()
	present, err := driver.Guest(ctx)
	if err != nil || present.Node == "" {
		return cmp.Or(err, errors.New("this host has not joined a cluster"))
	}
	if err := driver.RemoveGuest(ctx, present); err != nil {
		return err
	}
	fmt.Fprintf(out, "node/%s has left cluster %s. The volumes of claims stay.\n", present.Node, present.Cluster)
	return nil
}
