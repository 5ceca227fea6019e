// Init makes a cluster's credentials: a folder for each service, and the administrator's files in
// the checkout. It runs at every start, and never replaces a secret that exists unless it is
// asked to: `init rotate token` or `init rotate storage-key`.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/internal/service"
)

// The users that compose.yaml runs the services as.
var (
	root         = owner{0, 0}
	unprivileged = owner{65532, 65532}
)

func main() { service.Main("init", run) }

func run(context.Context) error {
	port := service.Setting("WHERRY_API_PORT", "6443")
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return fmt.Errorf("WHERRY_API_PORT must be a port from 1 to 65535, not %q", port)
	}
	public, err := parsePublicHost(service.Setting("WHERRY_PUBLIC_HOST", ""))
	if err != nil {
		return err
	}
	if _, err := network.HostRange(); err != nil {
		return err
	}
	checkout, err := os.Stat("/checkout")
	if err != nil {
		return fmt.Errorf("finding the owner of the checkout: %w", err)
	}
	stat := checkout.Sys().(*syscall.Stat_t)

	c := cluster{
		name:         service.Setting("WHERRY_CLUSTER", "wherry"),
		nodes:        strings.Split(service.Setting("WHERRY_NODES", "node-1,node-2"), ","),
		server:       "https://" + net.JoinHostPort(cmp.Or(public, "127.0.0.1"), port),
		public:       public,
		volumes:      "/credentials",
		root:         root,
		unprivileged: unprivileged,
		admin:        folder{"/admin", owner{int(stat.Uid), int(stat.Gid)}},
		adminOnHost:  service.Setting("WHERRY_DIR", ".wherry"),
	}
	if err := c.checkRanges(); err != nil {
		return err
	}
	switch arguments := os.Args[1:]; {
	case len(arguments) == 0:
		return c.initialize()
	case len(arguments) == 2 && arguments[0] == "rotate":
		return c.rotate(arguments[1])
	}
	return errors.New("usage: init [rotate token|storage-key]")
}
