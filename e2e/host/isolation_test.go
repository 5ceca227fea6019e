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

func TestPodsCannotReachPostgresOrNATS(t *testing.T) {
	u := newParallelUser(t)
	runAPodOnEachNode(u)
	for service, port := range map[string]string{"postgres": "5432", "nats": "4222"} {
		address := docker(t, "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", docker(t, "compose", "ps", "--quiet", service))
		expectConfined(t, u, "gateway", net.JoinHostPort(address, port))
	}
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
	expectConfined(t, u, "node-1", outside.Addr().String())

	// The engine's resolver, which is where queries would be forwarded, knows this name.
	u.Expect(u.TryExec("node-1", "resolve", "gateway.").Stderr, "lookup gateway")
	u.Expect(u.Exec("node-1", "resolve", "kubernetes.default"), "10.96.0.1")
}
