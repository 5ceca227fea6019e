package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Guestbook builds the example's image under a name, and returns its manifest for that image and the
// cluster's own Postgres. The host's Go takes the place of the Dockerfile's first stage, which needs a registry.
func (u *User) Guestbook(checkout, image string) (manifest string) {
	u.t.Helper()
	run := func(program string, args ...string) string {
		command := exec.CommandContext(u.t.Context(), program, args...)
		command.Dir, command.Env = checkout, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS=linux")
		return Run(u.t, command)
	}
	dir := u.t.TempDir()
	run("go", "-C", "examples/guestbook", "build", "-ldflags=-s -w", "-o", dir, ".")
	recipe, err := os.ReadFile(filepath.Join(checkout, "examples/guestbook/Dockerfile"))
	u.Check(err)
	_, last, _ := strings.Cut(string(recipe), "\n\n")
	u.Check(os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(strings.Replace(last, "--from=build ", "", 1)), 0o600))
	run("docker", "build", "--tag", image, dir)

	example, err := os.ReadFile(filepath.Join(checkout, "examples/guestbook.yaml"))
	u.Check(err)
	postgres := run("docker", "inspect", "--format", "{{.Config.Image}}", run("docker", "compose", "ps", "--quiet", "postgres"))
	return strings.NewReplacer("wherry-guestbook:latest", image, "postgres:17", postgres).Replace(string(example))
}
