// The balancer puts several gateways behind one address. It passes TCP on as it comes, so it holds
// no credentials and clients' certificates reach the gateways.
package main

import (
	"context"
	"net"

	"wherry.dev/wherry/services/internal/service"
)

const apiPort, consolePort = "6443", "6080"

func main() { service.Main("balancer", run) }

func run(ctx context.Context) error {
	b := &balancer{find: func(ctx context.Context) ([]string, error) {
		addresses, err := net.DefaultResolver.LookupHost(ctx, "gateway")
		for i, address := range addresses {
			addresses[i] = net.JoinHostPort(address, apiPort)
		}
		return addresses, err
	}}
	for _, port := range []string{apiPort, consolePort} {
		listener, err := net.Listen("tcp", ":"+port)
		if err != nil {
			return err
		}
		go b.serve(ctx, listener, port)
	}
	b.watch(ctx)
	return nil
}
