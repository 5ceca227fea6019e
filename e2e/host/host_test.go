package host

import (
	"context"
	"os"
	"os/exec"
	"strings"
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
		t.Skip("this test disturbs its cluster: run `make test STAGES=e2e`, which makes one for it")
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

// containers returns the IDs of a cluster's containers, running or not, with labels such as "role=sandbox".
func containers(t *testing.T, project string, labels ...string) []string {
	t.Helper()
	args := []string{"ps", "--all", "--quiet", "--filter", "label=wherry.dev/cluster=" + project}
	for _, label := range labels {
		args = append(args, "--filter", "label=wherry.dev/"+label)
	}
	return strings.Fields(docker(t, args...))
}

// containerOf returns the ID that a pod's status gives for its container.
func containerOf(u *cluster.User, pod string) string {
	return strings.TrimPrefix(cluster.App(u.Pod(pod)).ContainerID, "docker://")
}

func awaitPage(u *cluster.User, port int) {
	u.Until("the application serves", func() error {
		_, err := u.Visit(port)
		return err
	})
}
