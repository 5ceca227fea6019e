package doctor

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"github.com/docker/go-units"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	oldestEngine  = "20.10"
	oldestCompose = "2.29"
	// With less room than leastBytes, Postgres may soon be unable to commit.
	leastBytes = 1 << 30
	// lowShare of the disk is where a node starts to evict pods.
	lowShare = 0.1
)

func older(found, oldest string) bool {
	parsed, err := version.ParseGeneric(found)
	return err == nil && parsed.LessThan(version.MustParseGeneric(oldest))
}

// checkEngine returns where the engine keeps its data.
func (v *visit) checkEngine(ctx context.Context) (root string, works bool) {
	answer, err := docker(ctx, "version", "--format", "{{.Server.Os}} {{.Server.Version}}")
	switch system, release, _ := strings.Cut(answer, " "); {
	case errors.Is(err, exec.ErrNotFound):
		v.find("engine", Problem, "Install Docker Engine "+oldestEngine+" or later.", "the docker command is missing")
	case err != nil && strings.Contains(err.Error(), "permission denied"):
		v.find("engine", Problem, "Join the docker group, or run this as root.", "%v", err)
	case err != nil:
		v.find("engine", Problem, "Start Docker, or set DOCKER_HOST to where it listens.", "%v", err)
	case system != "linux":
		v.find("engine", Problem, "Switch Docker to Linux containers.", "the engine runs %s containers", system)
	case older(release, oldestEngine):
		v.find("engine", Problem, "Upgrade it to "+oldestEngine+" or later.", "Docker Engine %s is too old", release)
	default:
		v.find("engine", OK, "", "Docker Engine %s", release)
		v.checkCompose(ctx)
		root, _ = docker(ctx, "info", "--format", "{{.DockerRootDir}}") // With none, the disk is skipped.
		return root, true
	}
	return "", false
}

func (v *visit) checkCompose(ctx context.Context) {
	switch release, err := docker(ctx, "compose", "version", "--short"); {
	case err != nil:
		v.find("engine", Problem, "Install Compose "+oldestCompose+" or later; in a checkout, `make up` does.", "Docker Compose is missing")
	case older(release, oldestCompose):
		v.find("engine", Problem, "Upgrade it to "+oldestCompose+" or later.", "Docker Compose %s is too old", release)
	default:
		v.find("engine", OK, "", "Docker Compose %s", release)
	}
}

func (v *visit) checkDisk(root string) {
	free, size, err := roomIn(root)
	if err != nil {
		v.find("disk", Skipped, "Run `docker system df` to see what it holds.", "the engine's disk cannot be seen from here")
		return
	}
	level, fix := judgeDisk(free, size), ""
	if level != OK {
		fix = "Make room there; `docker system df` shows what Docker holds."
	}
	v.find("disk", level, fix, "%s has %s free of %s", root, units.BytesSize(free), units.BytesSize(size))
}

func judgeDisk(free, size float64) Level {
	switch {
	case free < leastBytes:
		return Problem
	case free < lowShare*size:
		return Warning
	}
	return OK
}
