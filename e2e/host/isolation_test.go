package host

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// expectConfined shows that a service's own network namespace reaches an address, and that no pod does.
func expectConfined(t *testing.T, u *cluster.User, service, address string) {
	t.Helper()
	docker(t, "run", "--rm", "--network", "container:"+docker(t, "compose", "ps", "--quiet", service),
		"--entrypoint", "specimen", cluster.Image, "connect", address)
	for _, pod := range cluster.Nodes {
		u.Expect(u.TryExec(pod, "connect", address).Stderr, "dial tcp "+address)
	}
}

// runAPodOnEachNode names the pods after their nodes.
func runAPodOnEachNode(u *cluster.User) {
	u.Run(cluster.Pod{Name: "node-1", Spec: cluster.On("node-1")}, cluster.Pod{Name: "node-2", Spec: cluster.On("node-2")})
}

func addressesOf(t *testing.T, service string) []string {
	return strings.Fields(docker(t, "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}} {{end}}", docker(t, "compose", "ps", "--quiet", service)))
}

func TestPodsCannotReachTheControlPlaneOrTheEngine(t *testing.T) {
	u := newParallelUser(t)
	runAPodOnEachNode(u)
	for service, port := range map[string]string{"postgres": "5432", "nats": "4222", "gateway": "7443"} {
		for _, address := range addressesOf(t, service) {
			expectConfined(t, u, "gateway", net.JoinHostPort(address, port))
		}
	}
	u.Exec("node-1", "connect", "10.96.0.1:443")
	u.Expect(u.TryExec("node-1", "connect", "10.96.0.1:7443").Stderr, "dial tcp")
	u.Expect(u.TryExec("node-1", "cat", "/var/run/docker.sock").Stderr, "no such file")

	// An agent listens on no port, so a listener of the test's own stands in its place.
	const port = "8080"
	listener := docker(t, "run", "--detach", "--network", "container:"+docker(t, "compose", "ps", "--quiet", "node-2"),
		"--entrypoint", "specimen", cluster.Image, "serve")
	defer docker(t, "rm", "--force", listener)
	u.Until("the listener is up", func() error {
		return cluster.Unless(cluster.Try(t, command(t, "docker", "exec", listener, "specimen", "connect", "127.0.0.1:"+port)).Code == 0, "it refuses")
	})
	expectConfined(t, u, "node-2", net.JoinHostPort(addressesOf(t, "node-2")[0], port))
}

func TestWithEgressOffNothingLeavesTheCluster(t *testing.T) {
	u := newParallelUser(t)
	runAPodOnEachNode(u)

	// The outside world is a listener of the test's own, on the host's end of a network made for it.
	network := project + "-outside"
	docker(t, "network", "create", network)
	defer docker(t, "network", "rm", network)
	gateway := docker(t, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Gateway}}", network)
	outside, err := net.Listen("tcp", net.JoinHostPort(gateway, strconv.Itoa(u.FreePort())))
	if err != nil && strings.Contains(docker(t, "info", "--format", "{{.OperatingSystem}}"), "Desktop") {
		t.Skip("the engine's networks are not on this host")
	}
	u.Check(err)
	defer outside.Close()
	expectConfined(t, u, "gateway", outside.Addr().String())
	// A node's own namespace is where its hostNetwork pods are.
	u.Expect(cluster.Try(t, command(t, "docker", "run", "--rm", "--network", "container:"+docker(t, "compose", "ps", "--quiet", "node-1"),
		"--entrypoint", "specimen", cluster.Image, "connect", outside.Addr().String())).Stderr, "connection refused")

	// The engine's resolver, which is where queries would be forwarded, knows this name.
	u.Expect(u.TryExec("node-1", "resolve", "gateway.").Stderr, "lookup gateway")
	u.Expect(u.Exec("node-1", "resolve", "kubernetes.default"), "10.96.0.1")
}
