// Package meter measures the CPU and memory that containers and their host use. It does so only
// when asked, and remembers just enough to turn the kernel's counters into rates.
//
// It reads the cgroups itself. The engine's statistics take a second each, and are empty for a
// container whose network the engine did not set up.
package meter

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/engine"
)

// Engine says what runs.
type Engine interface {
	Running(context.Context) ([]engine.Occupant, error)
	PID(ctx context.Context, id string) (int, error)
}

// Meter is safe for concurrent use.
type Meter struct {
	Engine Engine
	// Root is the agent's file system, with the host's processes in proc and its cgroups in host/cgroup.
	Root fs.FS
	// OwnCPU and OwnMemory make that figure of the host the sum of the containers', for a node with a size.
	OwnCPU, OwnMemory bool

	mu         sync.Mutex
	host       series
	containers map[string]*gauge
}

// gauge is one running container.
type gauge struct {
	cgroup
	series
	lastRead time.Time
}

// Measure answers at once if the same was asked a little earlier, and otherwise after a second.
func (m *Meter) Measure(ctx context.Context, asked *wherryv1.Measure) (*wherryv1.Usage, error) {
	summed := asked.GetHost() && (m.OwnCPU || m.OwnMemory)
	unasked := func(pod string) bool { return !slices.Contains(asked.GetPodUids(), pod) }
	var running []engine.Occupant
	if summed || len(asked.GetPodUids()) > 0 {
		var err error
		if running, err = m.Engine.Running(ctx); err != nil {
			return nil, err
		}
		m.forgetAllBut(running)
		running = slices.DeleteFunc(running, func(c engine.Occupant) bool { return !summed && unasked(string(c.Pod)) })
	}
	usage, whole, err := m.sample(ctx, asked.GetHost(), running)
	if err == nil && !whole {
		if !service.Pause(ctx, shortestWindow) {
			return nil, ctx.Err()
		}
		usage, _, err = m.sample(ctx, asked.GetHost(), running)
	}
	if summed && usage.GetHost() != nil {
		m.sum(usage.GetHost(), usage.GetContainers())
		usage.Containers = slices.DeleteFunc(usage.Containers, func(c *wherryv1.ContainerUsage) bool { return unasked(c.GetPodUid()) })
	}
	return usage, err
}

func (m *Meter) sum(node *wherryv1.Figures, containers []*wherryv1.ContainerUsage) {
	var cpu, memory int64
	for _, c := range containers {
		cpu, memory = cpu+c.GetFigures().GetNanoCores(), memory+c.GetFigures().GetWorkingSetBytes()
	}
	if m.OwnCPU {
		node.NanoCores = cpu
	}
	if m.OwnMemory {
		node.WorkingSetBytes = memory
	}
}

func (m *Meter) forgetAllBut(running []engine.Occupant) {
	kept := map[string]bool{}
	for _, c := range running {
		kept[c.ID] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.containers, func(id string, _ *gauge) bool { return !kept[id] })
}

// sample reads every counter once. whole is false if one has no earlier value to make a rate with.
func (m *Meter) sample(ctx context.Context, host bool, running []engine.Occupant) (usage *wherryv1.Usage, whole bool, err error) {
	usage, whole = &wherryv1.Usage{}, true
	if host {
		if usage.Host, err = m.record(&m.host, readHost); err != nil {
			return nil, false, fmt.Errorf("measuring the host: %w", err)
		}
		whole = usage.GetHost() != nil
	}
	var failures []error
	for _, c := range running {
		switch figures, err := m.sampleContainer(ctx, c.ID); {
		case err != nil:
			failures = append(failures, fmt.Errorf("measuring container %.12s: %w", c.ID, err))
		case figures == nil:
			whole = false
		default:
			usage.Containers = append(usage.Containers, &wherryv1.ContainerUsage{PodUid: string(c.Pod), Name: c.Name, Figures: figures})
		}
	}
	// Any container may have ended since it was listed. When all fail, something else is likely wrong.
	if len(failures) < len(running) {
		failures = nil
	}
	return usage, whole, cmp.Or(failures...)
}

func (m *Meter) sampleContainer(ctx context.Context, id string) (*wherryv1.Figures, error) {
	g, err := m.gaugeOf(ctx, id)
	if err != nil {
		return nil, err
	}
	return m.record(&g.series, g.read)
}

// record reads under the lock, so that a series is in the order of time.
func (m *Meter) record(into *series, read func(fs.FS) (counters, error)) (*wherryv1.Figures, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, err := read(m.Root)
	if err != nil {
		return nil, err
	}
	return into.add(sample{time.Now(), now}), nil
}
