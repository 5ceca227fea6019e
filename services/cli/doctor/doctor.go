// Package doctor looks for what would keep a cluster from working on this host. It asks the docker
// command, so it sees the engine that Compose does, and it needs no running cluster.
package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const dockerTimeout = 30 * time.Second

// Level says how much a finding matters.
type Level string

const (
	// OK is a check that has passed.
	OK Level = "ok"
	// Skipped is one that could not be made here.
	Skipped Level = "skipped"
	// Warning is something that the cluster runs with.
	Warning Level = "warning"
	// Problem is something that it does not.
	Problem Level = "problem"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Cluster asks a running cluster for the port of its API, as the kubeconfig has it, and its volumes.
type Cluster func(context.Context) (port string, volumes []corev1.PersistentVolume, err error)

// visit is one run of the checks.
type visit struct {
	// settings are the variables as Compose has them, with those of .env.
	settings map[string]string
	// published is what `docker ps` says of the ports of the cluster's containers.
	published string
	findings  []Finding
}

// Examine makes every check.
func Examine(ctx context.Context, cluster Cluster) []Finding {
	v := &visit{settings: map[string]string{}}
	// Outside a checkout this fails, and the environment is all there is.
	resolved, _ := docker(ctx, "compose", "config", "--environment")
	for _, line := range append(strings.Split(resolved, "\n"), os.Environ()...) {
		name, value, _ := strings.Cut(line, "=")
		v.settings[name] = value
	}
	root, engineWorks := v.checkEngine(ctx)
	if engineWorks {
		// If this fails, the cluster's own ports are reported as taken.
		v.published, _ = docker(ctx, "ps", "--filter", v.label(), "--format", "{{.Ports}}")
		v.checkDisk(root)
		v.checkVolumes(ctx, cluster)
	}
	v.checkPorts()
	v.checkRanges(ctx)
	return v.findings
}

func (v *visit) setting(name, fallback string) string { return cmp.Or(v.settings[name], fallback) }

func (v *visit) project() string { return v.setting("COMPOSE_PROJECT_NAME", "wherry") }

func (v *visit) label() string { return "label=wherry.dev/cluster=" + v.project() }

func (v *visit) find(check string, level Level, fix, format string, args ...any) {
	v.findings = append(v.findings, Finding{check, level, fmt.Sprintf(format, args...), fix})
}

func docker(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, dockerTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, "docker", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		complaint, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		err = errors.New(string(complaint))
	}
	return strings.TrimSpace(string(output)), err
}
