package server

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"wherry.dev/wherry/services/gateway/membership"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
)

// publicFromEnvironment returns the zero value unless the cluster is a server.
func publicFromEnvironment() (public membership.Public, err error) {
	host := service.Setting("WHERRY_PUBLIC_HOST", "")
	if host == "" {
		return public, nil
	}
	written := service.Setting("WHERRY_GRPC_PORT", "7443")
	port, err := strconv.ParseUint(written, 10, 16)
	if err != nil || port == 0 {
		return public, fmt.Errorf("WHERRY_GRPC_PORT must be a port from 1 to 65535, not %q", written)
	}
	if public.Networks, err = network.HostRange(); err != nil {
		return public, err
	}
	program, err := os.Executable()
	public.API, public.RPCPort, public.Programs = net.JoinHostPort(host, service.Setting("WHERRY_API_PORT", "6443")), uint16(port), filepath.Dir(program)
	return public, err
}
