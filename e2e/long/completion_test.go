package long

import (
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAShellCompletesKindsAndNames(t *testing.T) {
	u := newParallelUser(t)
	u.Apply(cluster.Deployment("web", 0), cluster.ConfigMap("words", "a"))
	for typed, offered := range map[string]string{"deploym": "deployment/", "deploy/": "deploy/web", "cm/w": "cm/words", "no/": "no/node-1"} {
		u.Expect(u.CLI("", "__complete", "why", "-n", u.Namespace, typed).Stdout, offered)
	}
}
