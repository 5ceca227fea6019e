package docker

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/engine"
)

// The exit codes of a process that was killed, and of one that never started.
const (
	exitKilled     = 137
	exitStartError = 128
)

// Pods returns the pods that have any container on this node, with their sandbox's address if
// they have one.
func (d *Driver) Pods(ctx context.Context) (map[engine.PodID]netip.Addr, error) {
	found, err := d.list(ctx, labels{labelNode: d.config.Node})
	pods := map[engine.PodID]netip.Addr{}
	for _, c := range found {
		id := engine.PodID{Namespace: c.Labels[labelPodNamespace], Name: c.Labels[labelPodName], UID: types.UID(c.Labels[labelPodUID])}
		if id.UID != "" && !pods[id].IsValid() {
			pods[id] = heldBy(c)
		}
	}
	return pods, err
}

// heldBy returns the address that a container holds, if any. One that was its own sandbox stays for
// its log, long after the address may have gone to another pod.
func heldBy(c container.Summary) (address netip.Addr) {
	if c.Labels[labelRole] == roleSandbox || c.Labels[labelSandbox] == engine.Own && c.State != container.StateExited {
		address, _ = netip.ParseAddr(c.Labels[labelPodAddress])
	}
	return address
}

// Pod returns what the engine has of one pod. Earlier attempts come first.
func (d *Driver) Pod(ctx context.Context, uid types.UID) (engine.Pod, error) {
	found, err := d.inspect(ctx, labels{labelNode: d.config.Node, labelPodUID: string(uid)})
	var pod engine.Pod
	for _, c := range found {
		switch c.Config.Labels[labelRole] {
		case roleSandbox:
			pod.Sandbox = sandboxOf(c)
		case roleContainer:
			pod.Containers = append(pod.Containers, containerOf(c))
			if own := sandboxOf(c); own.Running && own.Address.IsValid() && c.Config.Labels[labelSandbox] == engine.Own {
				own.ID = engine.Own
				pod.Sandbox = own
			}
		}
	}
	slices.SortFunc(pod.Containers, func(a, b engine.Container) int {
		return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Name, b.Name))
	})
	return pod, err
}

func sandboxOf(c container.InspectResponse) engine.Sandbox {
	address, _ := netip.ParseAddr(c.Config.Labels[labelPodAddress])
	return engine.Sandbox{ID: c.ID, Holder: c.ID, Running: c.State.Running, PID: c.State.Pid, Address: address}
}

func containerOf(c container.InspectResponse) engine.Container {
	label := c.Config.Labels
	run := engine.Container{
		Life: engine.Life{
			Name: label[labelContainer], Sandbox: label[labelSandbox], Image: label[labelImage],
			Attempt: number(label[labelAttempt]), Crashes: number(label[labelCrashes]), Round: number(label[labelRound]),
		},
		ID: c.ID, ImageID: label[labelImageID], TTY: c.Config.Tty,
		StopSignal: cmp.Or(c.Config.StopSignal, "SIGTERM"),
		StartedAt:  instant(c.State.StartedAt),
		Resources:  engine.Resources{CPUShares: c.HostConfig.CPUShares, CPUQuota: c.HostConfig.CPUQuota, Memory: c.HostConfig.Memory},
	}
	switch {
	case c.State.Running:
		run.State = engine.Running
	case run.StartedAt.IsZero() && c.State.Error == "":
		run.State = engine.Created
	case run.StartedAt.IsZero():
		run.State, run.FinishedAt = engine.Exited, instant(c.Created)
		run.ExitCode, run.Reason, run.Message = exitStartError, engine.StartError, c.State.Error
	default:
		run.State, run.FinishedAt, run.ExitCode = engine.Exited, instant(c.State.FinishedAt), int32(c.State.ExitCode)
		switch {
		case run.ExitCode == 0:
			run.Reason = engine.Completed
		// The engine's flag is also set when only a child was killed.
		case c.State.OOMKilled && run.ExitCode == exitKilled:
			run.Reason = engine.OOMKilled
		default:
			run.Reason = engine.Failed
		}
	}
	return run
}

func number(text string) int32 {
	n, _ := strconv.ParseInt(text, 10, 32)
	return int32(n)
}

func instant(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}
