package long

import (
	"os"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestEventsExpire(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "web"})
	u.AwaitEvents("Scheduled")

	restart := []string{"compose", "up", "--detach", "--no-deps", "controller"}
	defer docker(t, restart...)
	brief := command(t, "docker", restart...)
	brief.Env = append(os.Environ(), "WHERRY_EVENT_AGE=2s")
	cluster.Run(t, brief)
	u.Until("the Events are gone", func() error { return cluster.Has(u.Try("get", "events").Stderr, "No resources found") })
}
