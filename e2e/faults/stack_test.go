package faults

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

// Commands run from the checkout, as a person's do.
const checkout = "../.."

// stack is the containers of the cluster under test. It finds them by the cluster's label, and touches no others.
type stack struct {
	*cluster.User
	t       *testing.T
	project string
}

func newStack(t *testing.T) stack {
	t.Helper()
	project := os.Getenv("COMPOSE_PROJECT_NAME")
	if os.Getenv("WHERRY_E2E_THROWAWAY") == "" || project == "" {
		t.Skip("this test needs a cluster of its own: run `make faults`, `make outages` or `make soak`, which make one")
	}
	return stack{cluster.NewUser(t), t, project}
}

// duration returns how long the faults, the outage or the churn should last.
func (s stack) duration(fallback string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(os.Getenv("DURATION"), fallback))
	s.Check(err)
	return d
}

func (s stack) label() string { return "wherry.dev/cluster=" + s.project }

func (s stack) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), cluster.Patience)
	s.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "docker", args...)
	command.Dir = checkout
	return command
}

func (s stack) docker(args ...string) string {
	s.t.Helper()
	return cluster.Run(s.t, s.command(args...))
}

// all runs one docker command on several containers.
func (s stack) all(verb string, containers []string) {
	s.t.Helper()
	s.docker(append([]string{verb}, containers...)...)
}

func (s stack) inspect(container, format string) string {
	s.t.Helper()
	return s.docker("inspect", "--format", format, container)
}

// containers returns the names, sorted, of those whose Compose service matches one of the patterns.
func (s stack) containers(services ...string) (names []string) {
	s.t.Helper()
	for line := range strings.Lines(s.docker("ps", "--all", "--filter", "label="+s.label(), "--format", `{{.Names}} {{.Label "com.docker.compose.service"}}`)) {
		name, service, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.ContainsFunc(services, func(pattern string) bool { is, _ := path.Match(pattern, service); return is }) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		s.t.Fatalf("cluster %s has no container of %q", s.project, services)
	}
	slices.Sort(names)
	return names
}

func (s stack) replicated() bool { return len(s.containers("gateway")) > 1 }

// starts tells when each container was started, to show afterwards that none needed a restart.
func (s stack) starts(containers []string) string {
	return s.docker(append([]string{"inspect", "--format", "{{.Name}} {{.State.StartedAt}}"}, containers...)...)
}

func (s stack) expectNoRestart(containers []string, starts string) {
	s.t.Helper()
	if now := s.starts(containers); now != starts {
		s.t.Errorf("services have restarted:\n%s\nwas\n%s", now, starts)
	}
}

// use gives services a setting until the test ends.
func (s stack) use(setting, value string, services ...string) {
	recreate := func(value string) {
		up := s.command(append([]string{"compose", "up", "--detach", "--wait", "--no-deps"}, services...)...)
		up.Env = append(up.Environ(), setting+"="+value)
		cluster.Run(s.t, up)
	}
	s.t.Cleanup(func() { recreate("") })
	recreate(value)
}

func (s stack) sql(container, statement string) string {
	s.t.Helper()
	return s.docker("exec", container, "psql", "--username", "wherry", "--tuples-only", "--no-align", "--command", statement)
}

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
