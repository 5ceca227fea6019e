// The gateway serves the API, and is the only service that reaches Postgres or publishes on NATS.
package main

import (
	"context"
	"net"
	"os"

	"wherry.dev/wherry/services/gateway/server"
	"wherry.dev/wherry/services/internal/service"
)

// usableFile is what Compose's health check looks for.
const usableFile = "/tmp/usable"

func main() { service.Main("gateway", run) }

func run(ctx context.Context) error {
	config, err := server.FromEnvironment()
	if err != nil {
		return err
	}
	if len(config.Nodes) > 0 {
		config.Usable = func() error { return os.WriteFile(usableFile, nil, 0o600) }
	}
	api, err := net.Listen("tcp", service.Setting("WHERRY_API_ADDRESS", ":6443"))
	if err != nil {
		return err
	}
	services, err := net.Listen("tcp", service.Setting("WHERRY_GRPC_ADDRESS", ":7443"))
	if err != nil {
		return err
	}
	console, err := net.Listen("tcp", service.Setting("WHERRY_CONSOLE_ADDRESS", ":6080"))
	if err != nil {
		return err
	}
	return server.Run(ctx, config, server.Listeners{API: api, RPC: services, Console: console})
}
