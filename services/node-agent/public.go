package main

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/service"
)

const lookupTimeout = 2 * time.Second

// publicAddress returns where other machines reach the host, if that is known.
func publicAddress(ctx context.Context) netip.Addr {
	host := service.Setting("WHERRY_PUBLIC_HOST", "")
	if host == "" {
		return netip.Addr{}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	slices.SortFunc(addresses, netip.Addr.Compare)
	for _, address := range addresses {
		if hosts.Routable(address.Unmap()) {
			return address.Unmap()
		}
	}
	slog.Warn("WHERRY_PUBLIC_HOST leads to no address of use from here, so the host's ports are shown at 127.0.0.1", "host", host, "error", err)
	return netip.Addr{}
}
