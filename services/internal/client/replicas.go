package client

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// Gateways are looked for every searchEvery while none is connected. Then it is every lookEvery,
	// which doubles up to glanceEvery for as long as there has never been a second.
	glanceEvery = 15 * time.Second
	lookEvery   = 2 * time.Second
	searchEvery = 250 * time.Millisecond
	// dialTimeout leaves room for one lost SYN before the next address is tried.
	dialTimeout = 1500 * time.Millisecond
)

// addressesOf returns a HOST:PORT for each address of a name.
func addressesOf(ctx context.Context, name string) ([]string, error) {
	host, port, err := net.SplitHostPort(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	for i, address := range addresses {
		addresses[i] = net.JoinHostPort(address, port)
	}
	return addresses, err
}

// dialAny tries a name's addresses in a random order. A gateway that is stuck still accepts
// connections, and in the resolver's order it would get every attempt.
func dialAny(ctx context.Context, name string) (conn net.Conn, err error) {
	addresses, err := addressesOf(ctx, name)
	for _, i := range rand.Perm(len(addresses)) {
		if conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", addresses[i]); err == nil {
			break
		}
	}
	return conn, err
}

// oneFamily leaves out IPv6 addresses if there are others, which are likely the same gateways'.
func oneFamily(addresses []string) []string {
	four := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return strings.HasPrefix(address, "[") })
	if len(four) > 0 {
		return four
	}
	return addresses
}

// replica is a connection to one gateway in particular.
type replica struct {
	conn *grpc.ClientConn
	stop context.CancelFunc
}

// EachGateway runs serve for every address of the gateway's name, until that one has gone or ctx
// ends. A user's request for logs can come to any replica, and only an agent can open the way for it.
func (c *Client) EachGateway(ctx context.Context, serve func(context.Context, wherryv1.StreamServiceClient)) {
	c.eachGateway(ctx, func(ctx context.Context, conn *grpc.ClientConn) { serve(ctx, wherryv1.NewStreamServiceClient(conn)) })
}

func (c *Client) eachGateway(ctx context.Context, serve func(context.Context, *grpc.ClientConn)) {
	var serving sync.WaitGroup
	defer serving.Wait()
	replicas := map[string]replica{}
	for rest := lookEvery; ctx.Err() == nil; {
		addresses, err := addressesOf(ctx, c.gateway)
		if addresses = oneFamily(addresses); len(addresses) > 1 {
			c.several.Store(true)
		}
		var connected *grpc.ClientConn
		for address, r := range replicas {
			if r.conn.GetState() == connectivity.Ready {
				connected = r.conn
			} else if err == nil && !slices.Contains(addresses, address) {
				r.stop()
				delete(replicas, address)
			}
		}
		for _, address := range addresses {
			if _, known := replicas[address]; known {
				continue
			}
			conn, err := connect(c.own, c.gateway, address)
			if err != nil {
				slog.Warn("cannot take a gateway's calls", "error", err)
				continue
			}
			ctx, stop := context.WithCancel(ctx)
			replicas[address] = replica{conn, stop}
			serving.Go(func() {
				defer conn.Close()
				serve(ctx, conn)
			})
		}
		if connected == nil {
			rest = lookEvery
			service.Pause(ctx, searchEvery)
			continue
		}
		resting, wake := context.WithTimeout(ctx, rest)
		connected.WaitForStateChange(resting, connectivity.Ready)
		if wake(); c.several.Load() {
			rest = lookEvery
		} else {
			rest = min(2*rest, glanceEvery)
		}
	}
}
