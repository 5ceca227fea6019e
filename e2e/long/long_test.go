package long

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

var project = os.Getenv("COMPOSE_PROJECT_NAME")

// Commands run from the checkout, as a person's do.
const checkout = "../.."

func newUser(t *testing.T) *cluster.User {
	t.Helper()
	if os.Getenv("WHERRY_E2E_THROWAWAY") == "" {
		t.Skip("this test needs a cluster of its own: run `make test-long`, which makes one")
	}
	return cluster.NewUser(t)
}

// newParallelUser is for a test that leaves the cluster's services and nodes alone.
func newParallelUser(t *testing.T) *cluster.User {
	t.Helper()
	t.Parallel()
	return newUser(t)
}

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay = checkout, time.Minute
	return command
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	return cluster.Run(t, command(t, "docker", args...))
}
