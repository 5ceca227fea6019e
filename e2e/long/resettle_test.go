package long

import (
	"os"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

var onNode2 = cluster.On("node-2") + "\n"

// resettle replaces the agent of node-2 with one that has other settings, each NAME=VALUE, until the test ends.
func resettle(t *testing.T, u *cluster.User, settings ...string) {
	t.Helper()
	t.Cleanup(func() {
		replaceAgent(t)
		awaitField(u, "node/node-2", "{.spec.taints}", "")
	})
	replaceAgent(t, settings...)
}

func replaceAgent(t *testing.T, settings ...string) {
	t.Helper()
	up := command(t, "docker", "compose", "up", "--detach", "--no-deps", "node-2-agent")
	up.Env = append(os.Environ(), settings...)
	cluster.Run(t, up)
}
