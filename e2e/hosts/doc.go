// Package hosts tests a server and the hosts that join it. Each host has namespaces and a Docker engine
// of its own, on a network that leads nowhere else. `make test-hosts` runs it, as root.
package hosts
